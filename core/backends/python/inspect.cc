// Questions that a Python answers without running a program.

#include <filesystem>
#include <nlohmann/json.hpp>

#include "core/backends/python/interpreter.h"
#include "core/backends/python/python.h"
#include "core/backends/python/request.h"

#include "core/ir/edit.h"

namespace opdrift::python {

Installed inspect(const Spec& spec) {
  const std::string python = printable(spec.python);
  const std::string another =
      strCat(" as ", spec.file.empty() ? spec.nameInSignatures() : spec.name + ".py", "@PYTHON");
  if (std::error_code ignored;
      !spec.file.empty() && !std::filesystem::is_regular_file(spec.file, ignored))
    throw Unusable(spec, strCat("needs the file ", printable(spec.file), ", which is not there"),
                   false);
  Interpreter interpreter(spec.python);
  interpreter.send({{"describe", toJson(spec)}});
  Description offers;
  try {
    offers = parseDescription(interpreter.receive(kStartSeconds));
  } catch (const WorkerDied& died) {
    const std::string output = printable(plainText(interpreter.output()));
    const bool isMissing = wasNotFound(died.status);
    const bool isOfFile = !spec.file.empty() && !isMissing;
    throw Unusable(
        spec,
        strCat(isOfFile ? "does not import, or lacks" : "needs", " Python 3.8 or later: '", python,
               "' ", isMissing ? "was not found" : died.what, "; name another", another,
               output.empty() ? "" : "\n", output),
        !isOfFile);
  }
  if (!offers.problem.empty()) throw Unusable(spec, printable(offers.problem), !offers.hasTorch);
  if (offers.needsCommand && spec.command.empty())
    throw Unusable(spec, "needs --command, as in --command='my-compiler {model}'", false);
  std::vector<std::string> missing;
  for (const auto& [module, version] : offers.versions) {
    if (version.empty())
      missing.push_back(module == "onnx" && offers.info.exportsModel ? "onnx onnxscript"
                                                                     : printable(module));
  }
  if (!missing.empty()) {
    throw Unusable(spec,
                   strCat("is not installed; run '", python, " -m pip install ", join(missing, " "),
                          "', or name another Python", another),
                   offers.info.usesTorch && !offers.hasTorch);
  }
  offers.info.name = spec.nameInSignatures();
  offers.info.device = spec.deviceType();
  if (offers.info.hasGpuNumerics())
    offers.info.label +=
        strCat(" (", offers.info.device == "cuda" ? "CUDA" : offers.info.device, ')');
  return {spec, std::move(offers)};
}

ReproducerLines reproducerLines(const Installed& backend, const Graph& graph,
                                std::string_view stage) {
  Interpreter interpreter(backend.spec.python);
  // The script of a generic call lacks only the lines that compile it.
  interpreter.send(
      {{"reproduce", toJson(backend.spec)},
       {"program",
        hasGenericCall(graph.program()) ? nlohmann::json() : programFor(graph, backend.offers)},
       {"stage", stage}});
  try {
    return parseReply(interpreter.receive(kStartSeconds)).lines;
  } catch (const WorkerDied& died) {
    refuse("the backend ", quote(backend.info().name), " wrote no reproducer: Python ", died.what,
           '\n', printable(interpreter.output()));
  }
}

}  // namespace opdrift::python
