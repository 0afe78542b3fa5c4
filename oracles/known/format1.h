// Format 1 of the known issues had an object of keys in place of the two conditions.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "core/ops/registry.h"

namespace opdrift {

struct ConditionTexts {
  std::string when;
  std::string symptom;
};

// Throws BadInput.
ConditionTexts migrateWhen(const nlohmann::json& when, const OpDef& op);

}  // namespace opdrift
