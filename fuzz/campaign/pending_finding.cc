#include "fuzz/campaign/pending_finding.h"

#include <nlohmann/json.hpp>

#include "core/base/hash.h"
#include "fuzz/engine/json_file.h"

namespace opdrift {

void savePendingFinding(const CampaignFolder& folder, const PendingFinding& pending) {
  nlohmann::json json{{"program", pending.program}};
  if (pending.finding) json["finding"] = toJson(*pending.finding);
  // In order of name, new findings come before known ones.
  const bool isKnown = pending.finding && !pending.finding->known.empty();
  writeFile(folder.inbox() / strCat(isKnown ? "known-" : "",
                                    hashOf(pending.program +
                                           (pending.finding ? pending.finding->signature() : "")),
                                    ".json"),
            formatJson(json));
}

Index countUnreduced(const CampaignFolder& folder) {
  return std::ranges::count_if(ownEntriesOf(folder.inbox()), [](const fs::path& path) {
    const std::optional<Finding> finding = loadPendingFinding(path).finding;
    return !finding || finding->known.empty();
  });
}

PendingFinding loadPendingFinding(const fs::path& path) {
  return readJson(path, [](const nlohmann::json& json) {
    PendingFinding pending{json.at("program")};
    if (json.contains("finding")) pending.finding = findingFromJson(json["finding"]);
    return pending;
  });
}

}  // namespace opdrift
