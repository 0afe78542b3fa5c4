#include "core/backends/python/protocol.h"

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/ir/limits.h"
#include "core/ir/scanner.h"

namespace opdrift::python {
namespace {

using nlohmann::json;

template <class Read>
auto readHeader(std::string_view body, Read read) {
  const auto limitDepth = [](int depth, json::parse_event_t /*event*/, json& /*parsed*/) {
    require(depth < 8, "it is nested too deeply");
    return true;
  };
  try {
    return read(json::parse(body.substr(0, body.find('\0')), limitDepth));
  } catch (const json::exception& error) {
    refuse(printable(error.what()));
  }
}

Index integral(const json& number) {
  require(number.is_number_integer(), "a number is not whole");
  return number;
}

Shape integrals(const json& numbers) {
  require(numbers.is_array(), "a shape is not a list");
  Shape shape;
  for (const json& number : numbers) shape.push_back(integral(number));
  return shape;
}

DType dtypeNamed(const std::string& name) {
  for (const std::string_view ours : kDTypeNames) {
    if (info(*findDType(ours)).torchName == name) return *findDType(ours);
  }
  refuse("a tensor has the dtype ", quote(name));
}

template <class Enum>
Enum oneOf(const json& word, std::initializer_list<std::pair<std::string_view, Enum>> choices) {
  const auto* found = std::ranges::find(choices, word.get<std::string>(),
                                        [](const auto& each) { return each.first; });
  require(found != choices.end(), "a word is unknown");
  return found->second;
}

Reply::Tensor readTensor(const json& header, std::string_view& values) {
  HostTensor host{{dtypeNamed(header.at("dtype")), integrals(header.at("shape"))}};
  checkShape(host.type.shape);
  const std::size_t bytes = host.type.elements() * sizeof(double);
  require(bytes <= values.size(), "a tensor is cut off");
  host.values.resize(host.type.elements());
  if (bytes > 0) std::memcpy(host.values.data(), values.data(), bytes);
  values.remove_prefix(bytes);
  LayoutKind layout = LayoutKind::contiguous;
  if (header.contains("strides")) {
    const Shape strides = integrals(header["strides"]);
    const auto isSane = [](Index stride) { return stride >= 0 && stride <= INT32_MAX; };
    require(strides.size() == host.type.shape.size(), "the strides do not fit the shape");
    if (std::ranges::all_of(strides, isSane))
      layout = classify(host.type.shape, strides, integral(header.at("offset")));
  }
  const auto role =
      oneOf<TensorRole>(header.at("role"), {{"result", TensorRole::result},
                                            {"later_result", TensorRole::laterResult},
                                            {"operand_gradient", TensorRole::operandGradient},
                                            {"gradient", TensorRole::totalGradient}});
  return {role, integral(header.at("node")), integral(header.at("operand")),
          std::make_shared<const HostTensor>(std::move(host)), layout};
}

RunStage readStage(const json& stage) {
  using Role = RunStage::Role;
  return {
      stage.at("name"),
      oneOf<Role>(stage.at("role"),
                  {{"judged", Role::judged}, {"eager", Role::eager}, {"witness", Role::witness}}),
      stage.value("gradients", true), stage.value("ran_nothing", false)};
}

Reply::Error readError(const json& error) {
  using Cause = Failure::Cause;
  const Index status = error.contains("command_status") ? integral(error["command_status"]) : 0;
  std::optional<ValueId> untranslated;
  if (error.contains("untranslated"))
    untranslated = std::clamp<Index>(integral(error["untranslated"]), -1, INT32_MAX);
  return {oneOf<Cause>(error.at("cause"), {{"unsupported", Cause::unsupported},
                                           {"refused", Cause::refused},
                                           {"died", Cause::died},
                                           {"leaked", Cause::leaked}}),
          error.at("message"), static_cast<int>(std::clamp<Index>(status, -255, 255)),
          untranslated};
}

void readDeclarations(const json& backend, Description& description) {
  description.info = {
      .label = backend.at("label"),
      .isLinked = false,
      .exposesIntermediates = backend.at("exposes_intermediates"),
      .computesGradients = backend.at("computes_gradients"),
      .usesTorch = backend.at("uses_torch"),
      .exportsModel = backend.at("exports_model"),
      .compilesSlowly = backend.at("compiles_slowly"),
      .rounds = static_cast<int>(std::clamp<Index>(integral(backend.at("rounds")), 1, 1000)),
      .batchSize = static_cast<int>(
          std::clamp<Index>(integral(backend.at("batch_size")), 1, limits::kNodes))};
  description.needsCommand = backend.at("needs_command");
  description.compileSlowdown = backend.at("compile_slowdown");
  description.operators = backend.at("operators");
  description.dtypes = backend.at("dtypes");
}

}  // namespace

Reply parseReply(std::string_view body) {
  return readHeader(body, [&](const json& header) {
    Reply reply{.problem = header.value("problem", ""),
                .lines = {header.value("compiling", ""), header.value("running", "")}};
    std::string_view values = body.substr(std::min(body.find('\0'), body.size() - 1) + 1);
    if (header.contains("tensors")) {
      for (const json& tensor : header["tensors"])
        reply.tensors.push_back(readTensor(tensor, values));
    }
    require(values.empty(), "there are more values than tensors");
    if (const auto observed = header.find("observed"); observed != header.end()) {
      reply.observed = {integral(observed->at("results")), observed->at("differentiable"),
                        integral(observed->at("overwritten"))};
    }
    if (header.contains("stage")) reply.stage = readStage(header["stage"]);
    if (header.contains("failure")) reply.error = readError(header["failure"]);
    require(!reply.stage || !reply.error, "it goes on after a failure");
    return reply;
  });
}

Description parseDescription(std::string_view body) {
  return readHeader(body, [](const json& header) {
    Description description{header.at("python"), header.at("has_torch"),
                            header.value("problem", "")};
    if (!description.problem.empty()) return description;
    for (const json& pair : header.at("versions"))
      description.versions.emplace_back(pair.at(0), pair.at(1).is_null() ? json("") : pair[1]);
    require(!description.versions.empty(), "it names no framework");
    for (const json& pair : header.at("leak_probes")) {
      const auto* owner = std::ranges::find(LeakProbe::kNames, pair.at(0).get<std::string>());
      const std::string name = pair.at(1);
      require(owner != LeakProbe::kNames.end() && Scanner(name).word("a name") == name,
              "there is no member ", quote(name));
      description.leakProbes.push_back(
          {static_cast<LeakProbe::Of>(owner - LeakProbe::kNames.begin()), name});
    }
    readDeclarations(header.at("backend"), description);
    return description;
  });
}

std::string plainText(std::string_view text) {
  constexpr std::size_t kLongestMessage = 600;
  std::string out;
  bool isInTraceback = false;
  for (const std::string_view line : split(trim(text), '\n')) {
    isInTraceback = line.find("most recent call last") != std::string_view::npos ||
                    (isInTraceback && line.starts_with(' '));
    if (isInTraceback || trim(line).empty()) continue;
    bool isInColour = false;
    for (const char letter : line) {
      if (!isInColour && letter != '\x1b') out += letter;
      isInColour = letter == '\x1b' || (isInColour && letter != 'm');
    }
    out += '\n';
  }
  return std::string(trim(out.substr(0, kLongestMessage)));
}

}  // namespace opdrift::python
