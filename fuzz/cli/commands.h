// The commands of opdrift. Each returns its exit status, or throws BadInput.
#pragma once

#include "fuzz/campaign/pool.h"
#include "fuzz/engine/inputs.h"
#include "fuzz/engine/unchecked.h"

namespace opdrift {

struct ReplayFlags {
  bool asJson = false;
  bool sanitizes = false;
};

struct AuditSettings {
  Index programs = 200;
  unsigned seed = 1;
  bool asJson = false;
};

// The programs that these files and folders stand for.
std::vector<std::string> expandFolders(const std::vector<std::string>& paths);

struct CampaignOutcome {
  int status;
  bool wasCutShort;  // A signal ended the fuzzing before its time.
};

CampaignOutcome runCampaign(const CampaignSettings& settings, const Options& options);
int mergeCampaigns(const std::vector<std::string>& sources, const CampaignSettings& settings,
                   const Options& options);
int recheck(const std::string& campaign, bool asJson, const Options& options);
int addKnown(const std::vector<std::string>& folders, const std::string& file);
int selftest(const CampaignSettings& settings, const Options& options);
int printReduced(const std::string& path, const Options& options);
int writeReport(const std::string& path, const std::string& out, const Options& options);
int replay(const std::vector<std::string>& paths, ReplayFlags flags, const Options& options);
int bisect(const std::string& path, const std::vector<std::string>& pythons,
           const Options& options);
int show(const std::string& path, const Options& options);
int listCoverage(const std::vector<std::string>& paths, Options options);
int audit(const AuditSettings& settings, Options options);
int reach(const AuditSettings& settings, Options options);
int listOperators(bool asJson, const Options& options);
int doctor(const Options& options);
int printCompletion(const std::map<std::string, std::vector<std::string>>& optionsByCommand);

}  // namespace opdrift
