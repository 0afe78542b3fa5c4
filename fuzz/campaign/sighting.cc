#include "fuzz/campaign/sighting.h"

#include <nlohmann/json.hpp>

#include "core/ops/dice.h"
#include "fuzz/campaign/json_file.h"

namespace opdrift {

void saveSighting(const CampaignFolder& folder, const Sighting& sighting) {
  nlohmann::json json{{"program", sighting.program}};
  if (sighting.finding) json["finding"] = toJson(*sighting.finding);
  // In order of name, new findings come before known ones.
  const bool isKnown = sighting.finding && !sighting.finding->known.empty();
  writeFile(folder.inbox() / cat(isKnown ? "known-" : "",
                                 hashOf(sighting.program +
                                        (sighting.finding ? sighting.finding->signature() : "")),
                                 ".json"),
            formatJson(json));
}

Index countUnreduced(const CampaignFolder& folder) {
  return std::ranges::count_if(ownEntriesOf(folder.inbox()), [](const fs::path& path) {
    const std::optional<Finding> finding = loadSighting(path).finding;
    return !finding || finding->known.empty();
  });
}

Sighting loadSighting(const fs::path& path) {
  return readJson(path, [](const nlohmann::json& json) {
    Sighting sighting{json.at("program")};
    if (json.contains("finding")) sighting.finding = findingFromJson(json["finding"]);
    return sighting;
  });
}

}  // namespace opdrift
