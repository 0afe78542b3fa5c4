// What opdrift sees of the emulated GPU, which is a library that it loads at run time.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "emulator/launch_site.h"

namespace opdrift::emulator {

// One of the orders in which CUDA allows a grid's threads to run.
struct Schedule {
  bool reversesBlocks = false;
  bool reversesWarps = false;
  bool reversesLanes = false;
  std::uint32_t rotation = 0;  // Where the blocks and the warps start.
  // Threads take turns at every access, and a block's plain stores stay its own until it fences.
  // Otherwise a thread runs until it has to wait.
  bool interleaves = false;
  int rounding = 0;  // As for fesetround.
};

// What is often harmless, and so ends nothing.
struct Hazard {
  enum class Kind : std::uint8_t { race, unwrittenRead };

  Kind kind;
  bool inSharedMemory;
  std::uintptr_t code;  // Of the access, counted from the start of the library.
};

// What ends a run. Later launches do nothing, as after a sticky error.
struct Fault {
  enum class Kind : std::uint8_t {
    strayAccess,
    misalignedAccess,
    assertion,
    unsupported,
    overBudget
  };

  Kind kind;
  std::string what;
  std::uintptr_t code = 0;
};

class Observer {
 public:
  virtual ~Observer() = default;
  virtual Schedule onLaunch(const LaunchSite& site) = 0;
  // For the first of each kind in a launch.
  virtual void onHazard(const Hazard& hazard) = 0;
};

struct Settings {
  int multiprocessors = 1;
  unsigned char fill = 0xff;  // What new memory and absent lanes hold.
  double mostThreads = std::numeric_limits<double>::infinity();  // In one launch.
};

// How the library was built.
struct Manifest {
  std::string_view release;
  bool hasAllKernels;
  std::string_view sourceRoot;       // A part of the path of each translated file.
  std::string_view units;            // The files that were compiled, with spaces between.
  std::string_view jittedOperators;  // A GPU compiles these from strings, and not from this code.
  const char* deviceCode;  // A row for each device function: its path, first line and last line.
};

// As clang's -fsanitize-coverage lays them out.
struct Coverage {
  struct Block {
    std::uintptr_t address;
    std::uintptr_t flags;
  };

  std::span<std::uint8_t> reached;
  std::span<const Block> blocks;
  std::uintptr_t libraryStart = 0;
};

class Emulator {
 public:
  virtual ~Emulator() = default;

  virtual void begin(const Settings& settings, Observer& observer) = 0;
  virtual void end() = 0;
  virtual const std::optional<Fault>& fault() const = 0;

  // The host may use device memory directly, if it says what it has written. Memory that is
  // off limits stays so until it is marked as written.
  virtual void markWritten(void* data, std::size_t bytes) = 0;
  virtual void markOffLimits(void* data, std::size_t bytes) = 0;
  virtual void limitAllocations(std::size_t bytes) = 0;

  virtual const Manifest& manifest() const = 0;
  virtual Coverage coverage() const = 0;
};

// The library's one export, of type Emulator*(). Its number changes with this header.
inline constexpr const char* kEntryPoint = "opdriftEmulator1";

}  // namespace opdrift::emulator
