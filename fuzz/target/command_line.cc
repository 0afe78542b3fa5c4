#include "fuzz/target/command_line.h"

#include <algorithm>
#include <cstdlib>
#include <iomanip>
#include <iostream>

#include "core/ir/parse.h"
#include "core/ir/source.h"
#include "fuzz/engine/files.h"
#include "fuzz/engine/inputs.h"
#include "fuzz/engine/log.h"
#include "fuzz/engine/outputs.h"

namespace opdrift {
namespace {

constexpr std::array<std::string_view, 7> kCommonFlags{
    "--runs", "--seed", "--max_total_time", "--fork", "--merge", "--timeout", "--minimize_crash"};

[[noreturn]] void printHelp() {
  std::cout
      << "Usage: fuzz_ops [--option=value...] [-libfuzzer_flag=value...] [FOLDER...|FILE...]\n"
         "Example: fuzz_ops --ops=pool -max_total_time=60 corpus/\n\n";
  for (const OptionSpec& spec : optionSpecs()) {
    std::cout << "  " << std::left << std::setw(22)
              << (spec.example.empty() ? spec.name : strCat(spec.name, '=', spec.example))
              << spec.help << '\n';
  }
  std::cout << "  --record=programs.txt Write every program that runs to this file\n"
               "\n-help=1 lists libFuzzer's flags.\n";
  std::exit(0);
}

void noteForLibFuzzer(const std::string& name, const std::string& value, std::string_view argument,
                      CommandLine& line) {
  constexpr std::array<std::string_view, 8> kTending{"-merge",
                                                     "-merge_inner",
                                                     "-set_cover_merge",
                                                     "-minimize_crash",
                                                     "-cleanse_crash",
                                                     "-help",
                                                     "-jobs",
                                                     "-minimize_crash_internal_step"};
  if (!argument.starts_with('-'))
    (std::filesystem::is_regular_file(argument) ? line.files : line.folders).emplace_back(argument);
  if (value == "0") return;
  line.minimizes = line.minimizes || name == "-minimize_crash_internal_step";
  line.forks = line.forks || name == "-fork";
  line.onlyTends = line.onlyTends || std::ranges::count(kTending, name) > 0;
}

// libFuzzer would exit with 1, which means a finding.
void checkInputs(const CommandLine& line) {
  for (const std::string& folder : line.folders) {
    require(std::filesystem::exists(folder), "there is no file or folder ", quote(folder));
    require(line.files.empty(), "give files to replay or folders to fuzz from, and not both");
    if (!line.campaign.empty() || !std::filesystem::is_directory(folder)) continue;
    for (const std::filesystem::path& file : filesUnder(folder)) {
      if (isNamedAsText(file.string()) && !looksLikeProgram(readFile(file, INT32_MAX)))
        logWarning(strCat(printable(file.string()), " is no program, and is read as raw bytes"));
    }
  }
  for (const std::string& file : line.files) loadProgram(file, line.options.generator);
}

}  // namespace

CommandLine readCommandLine(const std::vector<std::string_view>& arguments) {
  CommandLine line;
#ifdef OPDRIFT_DEFAULT_BACKENDS
  applyOption(line.options, "--backends=" OPDRIFT_DEFAULT_BACKENDS);
#endif
  double timeout = 0;
  for (const std::string_view argument : arguments) {
    const std::string name(argument.substr(0, argument.find('=')));
    const std::string value(argument.substr(std::min(name.size() + 1, argument.size())));
    if (argument == "--help" || argument == "-h") printHelp();
    if (argument == "--version") {
      std::cout << "opdrift " OPDRIFT_VERSION "\n";
      std::exit(0);
    }
    if (name == "--campaign") {
      line.campaign = value;
    } else if (name == "--place") {
      line.fileToLocate = value;
    } else if (name == "--record") {
      require(!value.empty(), "--record needs a value, as in --record=programs.txt");
      checkOutput(line.recordFile = value, Output::record);
    } else if (name == "--replay-seconds") {
      line.replaySeconds = std::strtod(value.c_str(), nullptr);
    } else if (name == "--worker") {
      line.worker = static_cast<int>(std::strtol(value.c_str(), nullptr, 10));
    } else if (std::ranges::count(kCommonFlags, name) > 0) {
      refuse("libFuzzer's flags have one dash; did you mean '", name.substr(1), "'?");
    } else if (argument.starts_with("--") && argument != "--") {
      applyOption(line.options, argument);
    }
    // libFuzzer would only warn, and go on without it.
    require(std::ranges::count(optionSpecs(), '-' + name, &OptionSpec::name) == 0,
            "there is no flag ", name, "; did you mean '-", name, "'?");
    noteForLibFuzzer(name, value, argument, line);
    if (name == "-timeout") timeout = std::strtod(value.c_str(), nullptr);
  }
  // libFuzzer's own timeout cannot name the operator, so ours must come first.
  if (timeout > 0) line.options.hangSeconds = std::min(line.options.hangSeconds, 0.7 * timeout);
  warnOfReplacedOptions(line.options.arguments);
  require(line.recordFile.empty() || line.recordFile != line.options.statisticsFile,
          "--record and --stats name the same file");
  line.options.settle();
  if (line.files.empty()) line.options.fitForFuzzing();
#ifdef OPDRIFT_FOR_CLUSTERFUZZ
  // Every file that it gives is the fuzzer's own, and it reads any status but 0 as a crash.
  line.onlyTends = line.onlyTends || !line.files.empty();
#endif
  if (std::ranges::count(arguments, "-create_missing_dirs=1") > 0) {
    std::error_code reportedBelow;
    for (const std::string& folder : line.folders)
      std::filesystem::create_directories(folder, reportedBelow);
  }
  if (!line.onlyTends) checkInputs(line);
  return line;
}

}  // namespace opdrift
