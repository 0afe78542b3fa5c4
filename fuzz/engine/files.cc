#include "fuzz/engine/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "core/base/error.h"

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

bool isStream(const std::filesystem::path& path) {
  // /dev/stdout may lead to a plain file.
  const std::string name = path.lexically_normal().string();
  std::error_code missing;
  return name.starts_with("/dev/std") || name.starts_with("/dev/fd/") ||
         name.starts_with("/proc/self/fd/") || is_other(path, missing);
}

static void writeToStream(const std::filesystem::path& path, std::string_view content) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  const bool written = descriptor >= 0 && writeAll(descriptor, content);
  const int error = errno;
  if (descriptor >= 0) close(descriptor);
  require(written, "cannot write ", printable(path.string()), ": ", std::strerror(error));
}

void writeFile(const std::filesystem::path& given, std::string_view content) {
  if (isStream(given)) return writeToStream(given, content);
  std::filesystem::path path = given;
  std::error_code ignored;
  for (int links = 0; is_symlink(path, ignored) && links < 40; ++links)
    path = path.parent_path() / read_symlink(path);
  if (path.has_parent_path()) create_directories(path.parent_path(), ignored);
  const std::filesystem::path folder = path.has_parent_path() ? path.parent_path() : ".";
  const std::filesystem::path draft =
      folder / strCat('.', path.filename().string(), '.', getpid(), kDraftSuffix);
  // Where the file system allows it, the draft has no name until it is whole.
  int descriptor = open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  const bool isNameless = descriptor >= 0;
  unlink(draft.c_str());
  if (!isNameless) descriptor = open(draft.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  bool written = descriptor >= 0 && writeAll(descriptor, content);
  if (written && isNameless) {
    written = linkat(AT_FDCWD, strCat("/proc/self/fd/", descriptor).c_str(), AT_FDCWD,
                     draft.c_str(), AT_SYMLINK_FOLLOW) == 0;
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

std::vector<std::filesystem::path> filesUnder(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> files;
  for (std::filesystem::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (!entry->is_directory()) {
      files.push_back(entry->path());
    }
  }
  std::ranges::sort(files);
  return files;
}

ScratchFolder::ScratchFolder() {
  std::string name = std::filesystem::temp_directory_path() / "opdrift-XXXXXX";
  if (mkdtemp(name.data()) == nullptr)
    refuse("cannot make a folder in ", printable(name), ": ", std::strerror(errno));
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  remove_all(path_, ignored);
}

}  // namespace opdrift
