// The opdrift command line.

#include <CLI/CLI.hpp>
#include <iostream>

#include "fuzz/cli/commands.h"
#include "fuzz/engine/log.h"
#include "fuzz/engine/outputs.h"

namespace opdrift {
namespace {

std::string isSeconds(const std::string& text) {
  char* end = nullptr;
  const double seconds = std::strtod(text.c_str(), &end);
  return !text.empty() && *end == '\0' && seconds >= 0 && std::isfinite(seconds)
             ? ""
             : quote(text) + " is not a number of seconds, such as 600";
}

std::string isFolder(const std::string& path) {
  std::error_code ignored;
  if (path.empty()) return "the folder's name is empty";
  return !fs::exists(path, ignored) || fs::is_directory(path, ignored)
             ? ""
             : quote(path) + " is not a folder";
}

std::vector<std::string> optionsOf(const CLI::App& command) {
  std::vector<std::string> names;
  for (const CLI::Option* option : command.get_options()) {
    if (option->nonpositional()) names.push_back(option->get_name());
  }
  return names;
}

bool hasEffect(std::string_view option, std::string_view command) {
  const auto isAmong = [](std::string_view name, std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, name) > 0;
  };
  if (isAmong(command, {"fuzz", "selftest"})) return true;
  if (command == "show") return isAmong(option, {"--ops", "--dtypes", "--size"});
  if (command == "doctor")
    return isAmong(option, {"--backends", "--command", "--import", "--known"});
  if (command == "known") return false;
  if (command == "recheck" && isAmong(option, {"--ops", "--dtypes", "--size"})) return false;
  if (command == "merge") return option == "--known";
  if (command == "ops") return option == "--ops";
  if (option == "--stats") return command == "replay";
  return command != "completion" && option != "--feedback";
}

// Every command takes every option, so that a script can pass the same ones to all.
void warnOfIdleOptions(const CLI::App& command, const std::vector<std::string>& arguments) {
  std::vector<std::string> inEffect;
  for (const std::string& given : arguments) {
    const std::string name = given.substr(0, given.find('='));
    if (hasEffect(name, command.get_name())) {
      inEffect.push_back(given);
    } else {
      logWarning(strCat(name, " has no effect on ", command.get_name()));
    }
  }
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_multi_option_policy() != CLI::MultiOptionPolicy::TakeLast) continue;
    for (const std::string& value : option->results())
      inEffect.push_back(strCat(option->get_name(), '=', value));
  }
  warnOfReplacedOptions(inEffect);
}

bool needsSettling(const std::string& command, const Options& options) {
  // These two do so for each backend that they try.
  if (command == "bisect" || command == "recheck") return false;
  // These run nothing, and so need no Python by default.
  const bool isIdle =
      std::set<std::string>{"completion", "known", "merge", "ops", "show"}.contains(command);
  return !isIdle || libtorch::isLinked() || !options.backends.empty();
}

constexpr const char* kJunitHelp = "Also write the outcome to this file, as JUnit XML";

class Tool {
 public:
  Tool() {
    app_.set_version_flag("--version", "opdrift " OPDRIFT_VERSION);
    app_.footer(
        "Example: opdrift fuzz --time 60\n"
        "Exit status: 0 for nothing new, 1 for a finding, 2 for bad usage or input,\n"
        "3 if something that was asked for was not checked.");
    app_.allow_extras();
    app_.require_subcommand(0, 1);

    CLI::App* command =
        add("fuzz", "Run a campaign that goes on past findings, and report each fault once",
            "--time 600 --jobs 4 --out campaign",
            [this] { return runCampaign(campaign_, options_).status; });
    command
        ->add_option("--time", campaign_.seconds,
                     "Seconds to fuzz, or 0 for until Ctrl-C; reduction follows. Default: 60")
        ->check(isSeconds)
        ->take_last();
    command
        ->add_option("--reduce-time", campaign_.reductionSeconds,
                     "The most seconds to go on reducing after that. Default: 300")
        ->check(isSeconds)
        ->take_last();
    command->add_option("--jobs", campaign_.jobs, "Workers. Default: one a core, up to 8")
        ->check(CLI::Range(1, 1024).description(""))
        ->take_last();
    command->add_option("--seed", campaign_.seed, "Seeds the workers. Default: random")
        ->take_last();
    command
        ->add_option("--out", campaign_.out,
                     "The campaign's folder, which is resumed if it exists. Default: opdrift-out")
        ->check(isFolder)
        ->take_last();
    command
        ->add_option("--corpus", campaign_.corpora,
                     "A folder of programs to start from; it is only read")
        ->check(CLI::ExistingDirectory.description(""));
    command->add_option("--junit", campaign_.junit, kJunitHelp)->take_last();

    command
        ->add_option("--baseline", campaign_.baseline,
                     "An earlier campaign's folder, whose findings are listed and are not new")
        ->check(isFolder)
        ->take_last();

    command = add("recheck", "Run each finding of a campaign again, and say which are fixed",
                  "opdrift-out", [this] { return recheck(file_, asJson_, options_); });
    command->add_option("DIR", file_, "The campaign's folder, which is only read")->required();
    command->add_flag("--json", asJson_, "Print a JSON array with one object for each finding");

    command = add("known", "Accept findings, by adding narrow entries to a file for --known",
                  "add opdrift-out/findings/output-elu-cpu --to known.json",
                  [this] { return addKnown(files_, out_); });
    command->add_option("ACTION", "add")->check(CLI::IsMember({"add"}).description(""))->required();
    command->add_option("FINDING_DIR", files_, "The findings' folders")->required();
    command->add_option("--to", out_, "The file, which is made if need be")->required();

    if (!libtorch::isLinked()) {
      // The wheel's own command takes this one before we see it.
      add("check", "Run a long campaign on your own kernel's test",
          "test_kernels.py::test_norm --time 3600",
          []() -> int { refuse("run this as 'python -m opdrift check'"); });
    }

    command = add("merge", "Join campaigns, keeping each fault once", "runs/* --out all",
                  [this] { return mergeCampaigns(files_, campaign_, options_); });
    command->add_option("DIR", files_, "The campaigns' folders, which are only read")->required();
    command->add_option("--out", campaign_.out, "A new folder, or a campaign's to add them to")
        ->check(isFolder)
        ->required();
    command->add_option("--junit", campaign_.junit, kJunitHelp)->take_last();

    command = add("selftest", "Try a new device: run the seeds, plant faults, and fuzz briefly",
                  "--backends=cpu,cuda:1", [this] { return selftest(selftest_, options_); });
    command->add_option("--time", selftest_.seconds, "Seconds to fuzz. Default: 120")
        ->check(isSeconds)
        ->take_last();
    command
        ->add_option("--out", selftest_.out, "Where the results go. Default: opdrift-out-selftest")
        ->check(isFolder)
        ->take_last();

    command = add("reduce", "Print the smallest program that keeps the finding",
                  "crash-1a2b > small.ops", [this] { return printReduced(file_, options_); });
    command->add_option("FILE", file_, "A program or raw input; - for standard input")->required();

    command = add("report", "Reduce, and write one finding's folder", "crash-1a2b --out reports",
                  [this] { return writeReport(file_, out_, options_); });
    command->add_option("FILE", file_, "A program or raw input; - for standard input")->required();
    command->add_option("--out", out_, "Where the folder goes")->check(isFolder)->required();

    command = add("replay", "Run programs and explain each verdict", "crash-1a2b corpus/seeds",
                  [this] { return replay(files_, {asJson_, sanitizes_}, options_); });
    command->add_option("FILE", files_, "Programs, raw inputs, or folders of them")->required();
    command->add_flag("--json", asJson_, "Print a JSON array with one object for each file");
    command->add_flag("--sanitize", sanitizes_, "Also run each under compute-sanitizer");

    command =
        add("coverage", "List the lines of the emulated CUDA kernels that programs never reach",
            "opdrift-out/corpus", [this] { return listCoverage(files_, options_); });
    command->add_option("FILE", files_, "Programs, raw inputs, or folders of them")->required();

    command = add("bisect", "Say which environments fail, and the first that does",
                  "findings/output-elu-cpu --python old/bin/python new/bin/python",
                  [this] { return bisect(file_, files_, options_); });
    command
        ->add_option("FILE", file_,
                     "A program, or a finding's folder, whose issue.md then names the releases")
        ->required();
    command->add_option("--python", files_, "The interpreters, in any order")->required();

    command = add("show", "Print any input, raw bytes too, as a program", "crash-1a2b",
                  [this] { return show(file_, options_); });
    command->add_option("FILE", file_, "A program or raw input; - for standard input")->required();

    command = add("audit", "Make every result wrong, and count what known issues then hide",
                  "--ops=pool --programs 500", [this] { return audit(audit_, options_); });
    command->add_option("--programs", audit_.programs, "For each operator and pass. Default: 200")
        ->check(CLI::Range(1, 1000000).description(""));
    command->add_option("--seed", audit_.seed, "Seeds the programs. Default: 1");
    command->add_flag("--json", audit_.asJson, "Print a JSON array");

    command = add("reach", "Say what share of each generic operator's calls are compared",
                  "--ops=linalg", [this] { return reach(reach_, options_); });
    command->add_option("--programs", reach_.programs, "For each operator. Default: 50")
        ->check(CLI::Range(1, 1000000).description(""));
    command->add_option("--seed", reach_.seed, "Seeds the programs. Default: 1");
    command->add_flag("--json", reach_.asJson, "Print a JSON array");

    command = add("ops", "List the operators", "--ops=pool",
                  [this] { return listOperators(asJson_, options_); });
    command->add_flag("--json", asJson_, "Print a JSON array");

    add("doctor", "Say what LibTorch, CUDA and Python offer here", "",
        [this] { return doctor(options_); });

    add("completion", "Print a script that completes these commands in bash", "> opdrift.bash",
        [this] {
          std::map<std::string, std::vector<std::string>> options;
          for (const auto& each : commands_)
            options[each.first->get_name()] = optionsOf(*each.first);
          return printCompletion(options);
        });
  }

  int run(int argc, char** argv) {
    // CLI11 would take the next word for the value.
    for (const std::string_view word : std::span(argv, argc)) {
      require(!word.starts_with("--") || word.find('=') != word.size() - 1, quote(word),
              " needs a value; see --help");
    }
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      refuse(printable(error.what()), "; see --help");
    }
    for (const auto& [command, action] : commands_) {
      if (!command->parsed()) continue;
      refuseExtras(*command);
      warnOfIdleOptions(*command, options_.arguments);
      if (!campaign_.junit.empty()) checkOutput(campaign_.junit, Output::junit);
      require(campaign_.junit.empty() || campaign_.junit != options_.statisticsFile,
              "--junit and --stats name the same file");
      if (needsSettling(command->get_name(), options_)) options_.settle();
      if (command->get_name() == "fuzz" || command->get_name() == "selftest" ||
          command->get_name() == "audit")
        options_.fitForFuzzing();
      const int status = action();
      require(std::cout.flush().good(), "cannot write to standard output");
      return status;
    }
    std::vector<std::string> names;
    names.reserve(commands_.size());
    for (const auto& [command, action] : commands_) names.push_back(command->get_name());
    const std::vector<std::string> words = app_.remaining();
    if (!words.empty())
      refuse("there is no command ", quote(words[0]), "; ", suggest(words[0], names));
    std::cerr << app_.help();
    return kBadInput;
  }

 private:
  CLI::App* add(const std::string& name, const std::string& summary, std::string_view example,
                std::function<int()> action) {
    CLI::App* command = app_.add_subcommand(name, summary);
    command->footer(std::string(trim(strCat("Example: opdrift ", name, ' ', example))));
    for (const OptionSpec& spec : optionSpecs()) {
      if (spec.example.empty()) {
        command
            ->add_flag_callback(
                spec.name, [this, &spec] { applyOption(options_, spec.name); }, spec.help)
            ->disable_flag_override();
      } else {
        command->add_option(spec.name, spec.help)
            ->type_name(spec.example)
            ->take_all()
            ->each([this, &spec](const std::string& value) {
              applyOption(options_, strCat(spec.name, '=', value));
            });
      }
    }
    commands_.emplace_back(command, std::move(action));
    return command;
  }

  void refuseExtras(const CLI::App& command) const {
    for (const std::string& word : app_.remaining()) {
      refuse(quote(word), " must come after the command, as in: opdrift ", command.get_name(),
             " --strict");
    }
    for (const std::string& word : command.remaining()) {
      if (word == "--") continue;
      require(word.starts_with('-'), "did not expect ", quote(word), "; see opdrift ",
              command.get_name(), " --help");
      const std::string name = word.substr(0, word.find('='));
      refuse("there is no option ", quote(name), "; ", suggest(name, optionsOf(command)));
    }
  }

  CLI::App app_{"A differential fuzzer for tensor operators.", "opdrift"};
  std::vector<std::pair<CLI::App*, std::function<int()>>> commands_;
  Options options_;
  std::vector<std::string> files_;
  std::string file_;
  std::string out_;
  CampaignSettings campaign_;
  CampaignSettings selftest_{.seconds = 120, .jobs = 1, .out = "opdrift-out-selftest"};
  AuditSettings audit_;
  AuditSettings reach_{.programs = 50};
  bool asJson_ = false;
  bool sanitizes_ = false;
};

}  // namespace
}  // namespace opdrift

int main(int argc, char** argv) {
  try {
    return opdrift::Tool().run(argc, argv);
  } catch (const std::exception& error) {
    opdrift::logError(error.what());
    return opdrift::kBadInput;
  }
}
