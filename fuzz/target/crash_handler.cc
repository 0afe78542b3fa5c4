#include "fuzz/target/crash_handler.h"

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "core/base/process.h"
#include "fuzz/engine/files.h"
#include "fuzz/engine/hang_watch.h"
#include "fuzz/engine/locate_device_error.h"
#include "oracles/crash.h"

namespace opdrift::crash_handler {
namespace {

struct Signal {
  int number;
  struct sigaction previous{};
};

// A signal handler can reach nothing but globals.
struct State {
  std::array<Signal, 6> signals{{{SIGSEGV}, {SIGBUS}, {SIGABRT}, {SIGFPE}, {SIGILL}, {SIGTRAP}}};
  Progress* progress = nullptr;
  InFlightProgram* inFlight = nullptr;
  std::atomic<const Graph*> graph = nullptr;
  std::string_view text;
  bool isEmulated = false;
  bool isLaterStep = false;  // Then the graph's nodes are not those of the text.
  std::atomic<bool> hung = false;
  std::atomic<bool> reported = false;
  std::atomic<bool> died = false;  // As opposed to our own abort on a drift.
  std::array<char, 512> groupingKey{};
} state;

// The heap may be corrupt or locked, so nothing here allocates.
void say(std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts) writeAll(STDERR_FILENO, part);
}

// ClusterFuzz groups crashes by this line. It would drop digits, and without the hash it would
// merge signatures that read alike.
void sayForClusterFuzz(std::initializer_list<std::string_view> signature) {
  std::uint64_t hash = 0;
  for (const std::string_view part : signature) {
    for (const unsigned char letter : part) hash = mix(hash + letter);
  }
  std::array<char, 12> letters{};
  for (char& letter : letters) {
    letter = static_cast<char>('a' + hash % 26);
    hash /= 26;
  }
  std::size_t length = 0;
  const auto append = [&](std::string_view part) {
    length += part.copy(state.groupingKey.data() + length, state.groupingKey.size() - 1 - length);
  };
  append("FuzzerHash=");
  append({letters.data(), letters.size()});
  append(" ");
  for (const std::string_view part : signature) append(part);
  say({"[ERROR:fuzz_ops(0)] Check failed: ", state.groupingKey.data(), "\n"});
}

void finishReport(std::initializer_list<std::string_view> signature) {
  say({"\n", trim(state.text), "\n\nDEDUP_TOKEN: "});
  say(signature);
  say({"\n"});
  sayForClusterFuzz(signature);
  // libFuzzer's symbolizer would inherit a preloaded library, die of it and take the input along.
  // It gets the environment that the process started with, which unsetenv does not reach.
  if (char* preload = std::getenv("LD_PRELOAD")) *preload = '\0';
}

void reportDeath(Ending ending) {
  const Graph* graph = state.graph;
  if (graph == nullptr || state.reported.exchange(true)) return;
  state.died = true;
  const ValueId node = state.progress->node;
  const Phase phase = state.progress->phase;
  const FindingKind fate = state.hung ? FindingKind::hang : FindingKind::crash;
  const std::string_view kind = nameOf(fate);
  const std::string_view op = operatorAt(*graph, node, phase);
  const std::string_view backend = state.progress->backend.load();
  const std::string_view detail = detailAt(*graph, node, phase);
  const auto [verb, cause] = ending.words();
  const std::string_view colon = detail.empty() ? "" : ":";
  if (state.inFlight != nullptr && !state.isLaterStep)
    state.inFlight->record({node, phase, backend, ending});
  say({"\nFinding      ", kind, ":", op, ":", backend, colon, detail, "\nOperator     ", op, "\n"});
  if (node >= 0) say({"Node         ", graph->program()[node].name, "\n"});
  say({"Side         ", backend, " is wrong\nWhat         ", placeOf(phase), " ", verb, cause,
       "\n"});
  if (state.isEmulated && backend == "cuda") say({"Emulated     ", kEmulatedNotice, "\n"});
  finishReport({kind, ":", op, ":", backend, colon, detail});
}

void onSignal(int number, siginfo_t* details, void* context) {
  for (const Signal& signal : state.signals) {
    if (signal.number != number) continue;
    // Another process has sent it, so no kernel is to blame.
    if (details->si_code <= 0 && details->si_pid != getpid()) state.reported = true;
    if (state.hung) reportDeath({Ending::Cause::hang});
    if (state.progress->overran) reportDeath({Ending::Cause::overrun});
    reportDeath({Ending::Cause::signal, number});
    sigaction(number, &signal.previous, nullptr);
    if ((signal.previous.sa_flags & SA_SIGINFO) != 0)
      return signal.previous.sa_sigaction(number, details, context);
    raise(number);
  }
}

[[noreturn]] void watchForHangs(pthread_t fuzzer, const Options& options) {
  HangWatch watch(*state.progress, options.hangSeconds);
  while (true) {
    std::this_thread::sleep_for(HangWatch::kTick);
    if (!watch.tick() || state.reported) continue;
    if (state.progress->phase == Phase::waiting) {
      const std::uint64_t steps = state.progress->steps;
      const std::optional<FailureSite> place =
          locateInFreshProcess(std::string(state.text), options);
      if (state.progress->steps != steps) continue;  // It was only slow.
      if (place) state.progress->enter(place->node, place->phase);
    }
    state.hung = true;
    // In the fuzzer's own thread, the stack trace shows where it hangs.
    pthread_kill(fuzzer, SIGABRT);
  }
}

}  // namespace

// NOLINTNEXTLINE(bugprone-reserved-identifier): AddressSanitizer calls this before its report.
extern "C" void __asan_on_error() {
  const bool overran = state.graph != nullptr && state.progress->overran;
  reportDeath({overran ? Ending::Cause::overrun : Ending::Cause::sanitizer});
}

// After a sanitizer's report, ClusterFuzz groups by frames, which kernels share and which differ
// between two deaths of one fault. Only these forms leave the key alone. DCHECK means security.
// NOLINTNEXTLINE(bugprone-reserved-identifier): every sanitizer calls this to end its report.
extern "C" void __sanitizer_report_error_summary(const char* summary) {
  say({summary, "\n"});
  if (!state.died) return;
  const auto names = [&](const char* signal) { return std::strstr(summary, signal) != nullptr; };
  const bool isStrayAccess = state.progress->overran || !(names(": ABRT") || names(": ILL") ||
                                                          names(": TRAP") || names(": FPE"));
  say({"[ERROR:fuzz_ops(0)] Security ", isStrayAccess ? "DCHECK" : "CHECK",
       " failed: ", state.groupingKey.data(), ". \n"});
}

// One small block of LLVM's OpenMP is reported as a leak at exit, which would pass for a crash.
// NOLINTNEXTLINE(bugprone-reserved-identifier): LeakSanitizer reads this as it starts.
extern "C" const char* __lsan_default_suppressions() { return "leak:___kmp_allocate\n"; }

void install(Progress& progress, const Options& options, InFlightProgram* inFlight) {
  state.inFlight = inFlight;
  state.isEmulated = options.isEmulated();
  state.progress = &progress;
  stack_t stack{};
  sigaltstack(nullptr, &stack);
  if ((stack.ss_flags & SS_DISABLE) != 0) {
    static std::array<char, 1 << 18> memory;
    stack = {.ss_sp = memory.data(), .ss_size = memory.size()};
    sigaltstack(&stack, nullptr);
  }
  struct sigaction action{};
  action.sa_sigaction = onSignal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (Signal& signal : state.signals) sigaction(signal.number, &action, &signal.previous);
  std::atexit([] { reportDeath({Ending::Cause::exit}); });
  std::thread(watchForHangs, pthread_self(), options).detach();
}

Watch::Watch(const Graph& graph, std::string_view text, bool isLaterStep) {
  state.text = text;
  state.isLaterStep = isLaterStep;
  state.graph = &graph;
  if (state.inFlight != nullptr) state.inFlight->begin(text);
}

Watch::~Watch() {
  state.graph = nullptr;
  if (state.inFlight != nullptr) state.inFlight->end();
}

void reportAndAbort(std::string_view explanation, std::string_view signature) {
  state.reported = true;
  say({"\n", explanation});
  finishReport({signature});
  std::abort();
}

}  // namespace opdrift::crash_handler
