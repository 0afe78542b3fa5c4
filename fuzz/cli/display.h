// What a campaign shows: one live line on a terminal, plain lines in a log, and a closing table.
#pragma once

#include <chrono>

#include "fuzz/campaign/folder.h"
#include "fuzz/report/summary.h"
#include "oracles/statistics.h"

namespace opdrift {

class Display {
 public:
  Display();
  ~Display() { clear(); }
  Display(const Display&) = delete;
  Display& operator=(const Display&) = delete;

  bool wantsStatus() const;
  void status(const std::string& text);
  void event(std::string_view text);
  void clear();

 private:
  using Clock = std::chrono::steady_clock;

  bool isLive_;
  bool showsStatus_ = false;
  Clock::time_point lastStatus_ = Clock::now();
};

std::string closingTable(const Summary& summary, const CampaignFolder& folder,
                         const std::vector<std::string>& arguments = {});

}  // namespace opdrift
