#include "fuzz/campaign/in_flight_program.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "core/ir/parse.h"
#include "oracles/crash.h"

namespace opdrift {
namespace {

template <std::size_t Capacity>
struct Text {
  std::array<char, Capacity> letters;
  std::atomic<std::size_t> size;

  void set(std::string_view first, std::string_view second = {}) {
    size = 0;
    const std::size_t count = first.copy(letters.data(), Capacity);
    size = count + second.copy(letters.data() + count, Capacity - count);
  }
  std::string get() const { return {letters.data(), std::min<std::size_t>(size, Capacity)}; }
};

}  // namespace

struct InFlightProgram::Shared {
  std::atomic<bool> stop;
  std::atomic<bool> hasRun;
  FindingKind kind;
  Phase phase;
  ValueId node;
  Text<16> backend;
  Text<128> death;
  Text<limits::kFileBytes> program;
  std::atomic<bool> isFuzzing;
  Ending ending;  // Last, as a stored campaign may hold a file without it.
};

InFlightProgram::InFlightProgram(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  int error = descriptor < 0 ? errno : posix_fallocate(descriptor, 0, sizeof(Shared));
  void* memory =
      error != 0 ? MAP_FAILED
                 : mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (error == 0) error = errno;
  if (descriptor >= 0) close(descriptor);
  if (memory == MAP_FAILED)
    refuse("cannot write ", printable(path.string()), ": ", std::strerror(error));
  shared_ = static_cast<Shared*>(memory);
}

InFlightProgram::~InFlightProgram() { munmap(shared_, sizeof(Shared)); }

bool InFlightProgram::isOne(const fs::path& path) {
  std::error_code notFile;
  const std::uintmax_t size = fs::file_size(path, notFile);
  return path.filename().string().find_first_not_of("0123456789") == std::string::npos &&
         size > limits::kFileBytes && size <= sizeof(Shared);
}

void InFlightProgram::noteFuzzing() { shared_->isFuzzing = true; }
bool InFlightProgram::isFuzzing() const { return shared_->isFuzzing; }

void InFlightProgram::begin(std::string_view program) {
  shared_->hasRun = true;
  shared_->program.set(program);
}

void InFlightProgram::end() { shared_->program.size = 0; }

void InFlightProgram::record(const Death& death) {
  shared_->kind =
      death.ending.cause == Ending::Cause::hang ? FindingKind::hang : FindingKind::crash;
  shared_->ending = death.ending;
  shared_->phase = death.phase;
  shared_->node = death.node;
  shared_->backend.set(death.backend);
  shared_->death.set(death.ending.words()[0], death.ending.words()[1]);
}

bool InFlightProgram::isAskedToStop() const { return shared_->stop; }
bool InFlightProgram::hasRun() const { return shared_->hasRun; }
void InFlightProgram::askToStop() { shared_->stop = true; }

std::optional<PendingFinding> InFlightProgram::leftover() const {
  PendingFinding pending{shared_->program.get()};
  try {
    const Graph graph(parse(pending.program));
    if (shared_->death.size > 0) {
      pending.finding = stoppedAt(shared_->kind, graph, shared_->backend.get(), shared_->node,
                                  shared_->phase, shared_->death.get());
      pending.finding->ending = shared_->ending;
    }
  } catch (const BadInput&) {
    return std::nullopt;  // No program was running.
  }
  return pending;
}

void InFlightProgram::clear() {
  shared_->program.size = 0;
  shared_->death.size = 0;
  shared_->stop = false;
  shared_->hasRun = false;
  shared_->isFuzzing = false;
}

}  // namespace opdrift
