#include "fuzz/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "core/ir/error.h"

namespace opdrift {

std::string readFile(const std::filesystem::path& path, std::int64_t limit) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) refuse("cannot be read: ", std::strerror(errno));
  std::string content;
  std::array<char, 1 << 16> chunk{};
  ssize_t count = 0;
  while (std::ssize(content) <= limit &&
         (count = read(descriptor, chunk.data(), chunk.size())) > 0) {
    content.append(chunk.data(), count);
  }
  const int error = errno;
  close(descriptor);
  if (count < 0) refuse("cannot be read: ", std::strerror(error));
  require(std::ssize(content) <= limit, "the file is too large; the limit is ", limit, " bytes");
  return content;
}

std::filesystem::path fuzzTarget() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / "fuzz_ops";
}

bool writeAll(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(count);
  }
  return true;
}

void writeFile(const std::filesystem::path& path, std::string_view content) {
  const std::filesystem::path folder = path.has_parent_path() ? path.parent_path() : ".";
  const std::filesystem::path draft =
      folder / cat('.', path.filename().string(), '.', getpid(), kDraftSuffix);
  // Where the file system allows it, the draft has no name until it is whole.
  int descriptor = open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  const bool isNameless = descriptor >= 0;
  unlink(draft.c_str());
  if (!isNameless) descriptor = open(draft.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  bool written = descriptor >= 0 && writeAll(descriptor, content);
  if (written && isNameless) {
    written = linkat(AT_FDCWD, cat("/proc/self/fd/", descriptor).c_str(), AT_FDCWD, draft.c_str(),
                     AT_SYMLINK_FOLLOW) == 0;
  }
  written = written && rename(draft.c_str(), path.c_str()) == 0;
  const int error = errno;
  if (descriptor >= 0) close(descriptor);
  if (written) return;
  unlink(draft.c_str());
  refuse("cannot write ", printable(path.string()), ": ", std::strerror(error));
}

std::vector<std::filesystem::path> entriesOf(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> entries;
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator(folder, missing)) {
    if (!entry.path().filename().string().starts_with('.')) entries.push_back(entry.path());
  }
  std::ranges::sort(entries);
  return entries;
}

}  // namespace opdrift
