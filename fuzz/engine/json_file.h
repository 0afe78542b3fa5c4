#pragma once

#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "fuzz/engine/files.h"

namespace opdrift {

// Reads one of our own files through `convert`. Throws BadInput, naming the file.
template <class Convert>
auto readJson(const std::filesystem::path& path, Convert convert) {
  try {
    return convert(nlohmann::json::parse(readFile(path, 64 * limits::kFileBytes)));
  } catch (const nlohmann::json::exception& error) {
    refuse(printable(path.string()), " is damaged (", printable(error.what()),
           "); restore it, or remove it and lose what it held");
  } catch (const BadInput& error) {
    refuse(printable(path.string()), ": ", error.what());
  }
}

}  // namespace opdrift
