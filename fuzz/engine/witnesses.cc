#include "fuzz/engine/witnesses.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <set>

#include "core/backends/cuda/emulator_library.h"
#include "core/backends/cuda/stack.h"
#include "core/ir/parse.h"
#include "fuzz/engine/files.h"
#include "fuzz/engine/sandbox.h"

namespace opdrift {
namespace {

namespace fs = std::filesystem;

std::string identityOf(const fs::path& file) {
  std::error_code missing;
  return strCat(file.string(), ' ', fs::file_size(file, missing), ' ',
                fs::last_write_time(file, missing).time_since_epoch().count(), '\n');
}

// All that may change what a kernel does, or how we judge it.
std::string circumstancesOf(const Options& options) {
  std::string text = strCat(identityOf(fuzzTarget()), identityOf(cuda::emulatorLibrary()),
                            identityOf(fs::path(libtorch::folder()) / "lib/libtorch_cpu.so"),
                            options.strict ? "strict\n" : "");
  if (!exists(fuzzTarget())) text += identityOf(fs::read_symlink("/proc/self/exe"));
  std::ifstream processor("/proc/cpuinfo");
  for (std::string line; std::getline(processor, line) && !line.empty();) {
    if (line.starts_with("model") || line.starts_with("flags") || line.starts_with("Features"))
      text += line;
  }
  constexpr std::array kPrefixes{"ATEN_", "CUDA_",   "DNNL_",    "LD_",        "MKL_",
                                 "TORCH", "ONEDNN_", "OPDRIFT_", "PYTHONPATH", "PYTORCH_"};
  std::set<std::string_view> variables;
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string_view variable = *each;
    if (std::ranges::any_of(kPrefixes, [&](auto start) { return variable.starts_with(start); }))
      variables.insert(variable);
  }
  return text + join(variables, "\n");
}

// Hosts with different GPUs may share a home folder.
const std::string& identityOfGpus() {
  static const std::string identity = [] {
    std::string text;
    for (const cuda::Gpu& gpu : cuda::listGpus()) text += strCat(gpu.name, ' ', gpu.driver, '\n');
    return text;
  }();
  return identity;
}

fs::path cacheFolder() {
  if (const char* own = std::getenv("OPDRIFT_CACHE")) return own;
  if (const char* all = std::getenv("XDG_CACHE_HOME")) return fs::path(all) / "opdrift";
  const char* home = std::getenv("HOME");
  return home != nullptr ? fs::path(home) / ".cache/opdrift" : "/nonexistent";
}

// Where the cache cannot be written, each process finds out for itself.
class Answers {
 public:
  explicit Answers(const Options& options)
      : file_(cacheFolder() / "witnesses" / strCat(hashOf(circumstancesOf(options)))) {}

  bool recall(std::uint64_t question, const std::function<bool()>& findOut) {
    if (!answers_.contains(question)) {
      // Another worker may have asked it by now.
      std::ifstream lines(file_);
      bool answer = false;
      for (std::uint64_t asked = 0; lines >> asked >> answer;) answers_[asked] = answer;
    }
    if (answers_.contains(question)) return answers_.at(question);
    const bool answer = answers_[question] = findOut();
    std::error_code ignored;
    fs::create_directories(file_.parent_path(), ignored);
    std::ofstream(file_, std::ios::app) << strCat(question, answer ? " 1\n" : " 0\n");
    return answer;
  }

 private:
  fs::path file_;
  std::map<std::uint64_t, bool> answers_;
};

}  // namespace

bool witnessShows(const Options& options, std::uint64_t fingerprint, const std::string& backend) {
  constexpr double kHangSeconds = 2;
  Options trial = options.isolatedOn(backend);
  trial.onlyIssue = fingerprint;
  trial.corrupted.reset();
  trial.tolerance.reset();
  trial.newMemory.reset();
  Sandbox sandbox(trial);
  // An entry's copy for another backend may do without the witness.
  const auto& copies = sandbox.known().all();
  const auto whole = std::ranges::find_if(copies, [](auto& each) { return !each.program.empty(); });
  if (whole == copies.end()) return false;
  const KnownIssue& issue = *whole;
  const bool hangs = std::ranges::count(issue.kinds, FindingKind::hang) > 0;
  // Whether a stray access shows may depend on where memory lies.
  for (int attempts = trial.pythons.empty() ? 3 : 1; attempts > 0; --attempts) {
    const Verdict verdict =
        sandbox.check(Graph(parse(issue.program)),
                      {.hangSeconds = hangs ? kHangSeconds : 0, .triesOtherValues = true});
    if (std::ranges::count(verdict.findings, issue.id, &Finding::known) > 0) return true;
  }
  return false;
}

KnownIssues::StillShows remembering(const Options& options, KnownIssues::StillShows trial) {
  std::map<std::string, std::string, std::less<>> pythons;
  for (const python::Installed& python : options.pythons) {
    const python::Spec& spec = python.spec;
    std::string& identity = pythons[python.info().name] =
        strCat(spec.python, spec.command, spec.imports, identityOf(spec.file));
    for (const auto& [module, version] : python.offers.versions) identity += module + version;
  }
  const bool isEmulated = options.isEmulated();
  // Most runs of a sandbox never ask.
  const auto answers = std::make_shared<std::optional<Answers>>();
  return [=, strict = options.strict, trial = std::move(trial)](const KnownIssue& issue,
                                                                std::string_view backend) {
    if (issue.followsCpu) backend = "cpu";
    const auto python = pythons.find(backend);
    std::string where = python != pythons.end() ? python->second : "";
    if (backend.ends_with("cuda"))
      where += isEmulated && backend == "cuda" ? "emulated" : identityOfGpus();
    if (!*answers) answers->emplace(Options{.strict = strict});
    return (*answers)->recall(mix(issue.fingerprint) ^ hashOf(strCat(backend, where)),
                              [&] { return trial(issue, backend); });
  };
}

KnownIssues activeIssues(const Options& options) {
  KnownIssues known = options.knownIssues();
  if (options.onlyIssue) return known;
  known.activateBy(
      remembering(options, [options](const KnownIssue& issue, std::string_view backend) {
        return witnessShows(options, issue.fingerprint, std::string(backend));
      }));
  return known;
}

}  // namespace opdrift
