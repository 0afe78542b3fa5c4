#include "fuzz/target/breakpoints.h"

#if defined(__x86_64__) && defined(OPDRIFT_HAS_ZYDIS)

#include <Zydis/Zydis.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <bitset>
#include <csignal>
#include <fstream>
#include <utility>

#include "core/ops/dice.h"
#include "fuzz/target/counters.h"
#include "fuzz/target/libraries.h"

namespace opdrift::breakpoints {
namespace {

constexpr unsigned char kBreakpoint = 0xcc;
constexpr std::size_t kLongestFunction = 1 << 20;
// One is enough to keep an input, and thousands would fill the counters.
constexpr int kFeaturesForEachProgram = 2;

struct State {
  std::vector<Library> libraries;
  ZydisDecoder decoder{};
  struct sigaction previous{};
  bool asFeedback = false;
  std::atomic<Index> reached = 0;
  std::atomic<int> featuresLeft = 0;
  std::atomic_flag busy;
  std::bitset<kLongestFunction> boundaries;
};

// Never destroyed: LibTorch's static destructors hit breakpoints too.
State* state = nullptr;

// Calls visit(offset, instruction). False if the bytes are not all instructions.
template <class Visit>
bool forEachInstruction(std::span<const unsigned char> code, Visit visit) {
  ZydisDecodedInstruction instruction;
  for (std::size_t at = 0; at < code.size(); at += instruction.length) {
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&state->decoder, nullptr, &code[at],
                                                    code.size() - at, &instruction)))
      return false;
    visit(at, instruction);
  }
  return true;
}

// A block starts at the target of a branch, and after one. That finds the cases of a switch too.
void armBlocks(unsigned char* function, std::span<const unsigned char> code) {
  if (code.size() > kLongestFunction) return;
  for (std::size_t at = 0; at < code.size(); ++at) state->boundaries[at] = false;
  if (!forEachInstruction(code, [](std::size_t at, auto&) { state->boundaries[at] = true; }))
    return;
  const auto arm = [&](std::size_t at) {
    if (at > 0 && at < code.size() && state->boundaries[at]) function[at] = kBreakpoint;
  };
  bool followsBranch = false;
  forEachInstruction(code, [&](std::size_t at, const ZydisDecodedInstruction& instruction) {
    if (instruction.mnemonic == ZYDIS_MNEMONIC_NOP) return;
    if (followsBranch) arm(at);
    const ZydisInstructionCategory category = instruction.meta.category;
    followsBranch = category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR ||
                    category == ZYDIS_CATEGORY_RET;
    if (followsBranch && instruction.raw.imm[0].is_relative != 0)
      arm(at + instruction.length + instruction.raw.imm[0].value.s);
  });
}

// False if the breakpoint is none of ours.
bool clear(unsigned char* address) {
  for (const Library& library : state->libraries) {
    if (!library.holds(address) || *library.original(address) == kBreakpoint) continue;
    while (state->busy.test_and_set()) {
    }
    // Another thread may have hit it too.
    if (std::exchange(*address, *library.original(address)) == kBreakpoint) {
      armBlocks(address, {library.original(address), library.sizeOfFunctionAt(address)});
      ++state->reached;
      if (state->asFeedback && state->featuresLeft-- > 0)
        countFeature(mix(address - library.code.data()));
    }
    state->busy.clear();
    return true;
  }
  return false;
}

void onTrap(int number, siginfo_t* details, void* context) {
  greg_t& next = static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP];
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (details->si_code == SI_KERNEL && clear(reinterpret_cast<unsigned char*>(next - 1))) {
    --next;
  } else {
    state->previous.sa_sigaction(number, details, context);
  }
}

bool isWatched() {
  const char* preloaded = std::getenv("LD_PRELOAD");
  if (preloaded != nullptr && std::string_view(preloaded).find("vgpreload") != std::string::npos)
    return true;
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("TracerPid:")) return !line.ends_with("\t0");
  }
  return false;
}

bool makeWritable(std::span<unsigned char> code) {
  const std::size_t intoPage =
      reinterpret_cast<std::uintptr_t>(code.data()) % sysconf(_SC_PAGESIZE);
  return mprotect(code.data() - intoPage, code.size() + intoPage,
                  PROT_READ | PROT_WRITE | PROT_EXEC) == 0;
}

}  // namespace

std::string arm(bool asFeedback) {
  if (isWatched()) return "a debugger or valgrind is watching this process";
  std::vector<Library> libraries = uninstrumentedTorchLibraries();
  if (libraries.empty())
    return "every library of LibTorch has coverage of its own, or cannot be read";
  for (const Library& library : libraries) {
    if (!makeWritable(library.code)) return "this system does not let a process write to its code";
  }
  state = new State{.libraries = std::move(libraries), .asFeedback = asFeedback};
  ZydisDecoderInit(&state->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  struct sigaction action{};
  action.sa_sigaction = onTrap;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGTRAP, &action, &state->previous);
  for (const Library& library : state->libraries) {
    for (const Library::Entry& entry : library.functions) {
      if (unsigned char* start = library.startOf(entry); library.holds(start)) *start = kBreakpoint;
    }
  }
  return {};
}

Index reached() { return state != nullptr ? state->reached.load() : 0; }

void beginProgram() {
  if (state != nullptr) state->featuresLeft = kFeaturesForEachProgram;
}

}  // namespace opdrift::breakpoints

#else

namespace opdrift::breakpoints {

std::string arm(bool /*asFeedback*/) {
  return "they need x86-64, and a build with Zydis (libzydis-dev)";
}
Index reached() { return 0; }
void beginProgram() {}

}  // namespace opdrift::breakpoints

#endif
