// The options that fuzz_ops and opdrift share.
#pragma once

#include "core/backends/backend.h"
#include "core/backends/libtorch/libtorch.h"
#include "core/backends/python/python.h"
#include "core/generate/config.h"
#include "oracles/judge.h"

namespace opdrift {

// What tells libFuzzer to keep an input.
enum class Feedback : std::uint8_t { blind, semantic, kernels };

// A kernel may take this long over billions of elements.
inline constexpr double kGiantHangSeconds = 600;

struct Options {
  std::vector<std::string> backends;       // Empty for the CPU, and CUDA if it is usable.
  std::vector<python::Installed> pythons;  // Those among them, once the options are settled.
  std::vector<std::string> command;
  std::vector<std::string> imports;
  GeneratorConfig generator;
  bool strict = false;
  std::optional<double> tolerance;
  bool usesBuiltInIssues = true;
  std::vector<KnownIssue> addedIssues;
  double hangSeconds = 15;
  SyncMode syncMode = SyncMode::together;
  Feedback feedback = Feedback::semantic;
  bool keepsToCoreKernels = false;
  bool recordsCalls = false;         // For Sandbox::calledOperators().
  bool keepsKernelCoverage = false;  // Only in a sandbox.
  std::string statisticsFile;
  std::optional<std::pair<const char*, libtorch::Effect>> planted;  // Only in a sandbox.
  // For an audit: every element of this part of the last node is made wrong.
  std::optional<TensorRole> corrupted;
  std::optional<unsigned char> newMemory;  // What fills it on the CPU, in place of NaN.
  bool isIsolated = false;  // In a process that a crash may end, which so runs every program.
  std::optional<std::uint64_t> onlyIssue;  // The fingerprint of one whose witness is on trial.
  std::vector<std::string> arguments;      // As they were given.

  // Call it after the last option. It asks each Python what it offers, and fits the generator to
  // that. Throws BadInput if a framework is missing.
  void settle();
  // Then, before fuzzing: unless --ops and --dtypes say otherwise, draws nothing that the emulator
  // or a backend lacks.
  void fitForFuzzing();
  bool isEmulated() const;
  bool wasGiven(std::string_view option) const;
  const python::Installed* findPython(std::string_view backend) const;
  KnownIssues knownIssues() const;
  // `backend` is named as in a signature.
  Options isolatedOn(const std::string& backend) const;
  // Part of settle().
  void addPython(python::Spec spec);
};

std::vector<std::string> pythonsBesideLibTorch();

struct OptionSpec {
  std::string name;
  std::string example;  // Empty for a flag.
  std::string help;
  void (*apply)(Options& options, std::string_view value);
};

const std::vector<OptionSpec>& optionSpecs();

// Applies one `--name=value`. Throws BadInput, naming the nearest valid choice.
void applyOption(Options& options, std::string_view argument);
void warnOfReplacedOptions(const std::vector<std::string>& arguments);

}  // namespace opdrift
