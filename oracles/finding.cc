#include "oracles/finding.h"

#include <algorithm>
#include <cmath>
#include <csignal>
#include <nlohmann/json.hpp>

#include "core/base/error.h"

namespace opdrift {

using nlohmann::json;

NLOHMANN_JSON_SERIALIZE_ENUM(TensorRole, {{TensorRole::result, "result"},
                                          {TensorRole::laterResult, "indices"},
                                          {TensorRole::operandGradient, "operand_gradient"},
                                          {TensorRole::totalGradient, "total_gradient"}})

NLOHMANN_JSON_SERIALIZE_ENUM(Against, {{Against::reference, "reference"},
                                       {Against::plain, "plain"},
                                       {Against::float64, "float64"},
                                       {Against::definition, "definition"},
                                       {Against::differences, "differences"}})

NLOHMANN_JSON_SERIALIZE_ENUM(Ending::Cause, {{Ending::Cause::other, "other"},
                                             {Ending::Cause::signal, "signal"},
                                             {Ending::Cause::exit, "exit"},
                                             {Ending::Cause::overrun, "overrun"},
                                             {Ending::Cause::hang, "hang"},
                                             {Ending::Cause::outOfMemory, "out_of_memory"},
                                             {Ending::Cause::sanitizer, "sanitizer"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Ending, cause, number)

namespace {

// The first release stored an ending only in these words.
Ending endingInFormat1(std::string_view message) {
  if (message.ends_with("wrote outside the memory of a tensor")) return {Ending::Cause::overrun};
  if (message.ends_with("SIGSEGV")) return {Ending::Cause::signal, SIGSEGV};
  return message.ends_with("SIGFPE") ? Ending{Ending::Cause::signal, SIGFPE} : Ending{};
}

constexpr std::array<std::pair<const char*, std::optional<double> EndToEnd::*>, 3> kDistances{
    {{"output", &EndToEnd::output}, {"loss", &EndToEnd::loss}, {"gradient", &EndToEnd::gradient}}};

json toJson(const Evidence& evidence) {
  json out{{"shape", evidence.shape}, {"samples", json::array()}, {"heat_map", json::array()}};
  for (const Sample& sample : evidence.samples) {
    out["samples"].push_back({{"index", sample.index},
                              {"actual", realToJson(sample.actual)},
                              {"reference", realToJson(sample.reference)},
                              {"bound", realToJson(sample.bound)},
                              {"distance", realToJson(sample.distance)},
                              {"may_be_non_finite", sample.mayBeNonFinite}});
  }
  for (const Values& row : evidence.heatMap) {
    json& cells = out["heat_map"].emplace_back(json::array());
    for (const double cell : row) cells.push_back(realToJson(cell));
  }
  if (evidence.equalInputElement) out["twin"] = *evidence.equalInputElement;
  return out;
}

Evidence evidenceFromJson(const json& from) {
  Evidence evidence{from.at("shape")};
  for (const json& sample : from.at("samples")) {
    evidence.samples.push_back(
        {sample.at("index"), realFromJson(sample.at("actual")),
         realFromJson(sample.at("reference")), realFromJson(sample.at("bound")),
         realFromJson(sample.at("distance")), sample.at("may_be_non_finite")});
  }
  for (const json& cells : from.at("heat_map")) {
    Values& row = evidence.heatMap.emplace_back();
    for (const json& cell : cells) row.push_back(realFromJson(cell));
  }
  if (from.contains("twin")) evidence.equalInputElement = from["twin"].get<Index>();
  return evidence;
}

json toJson(const WorstElement& worst) {
  json values = json::object();
  for (const auto& [backend, value] : worst.values) values[backend] = realToJson(value);
  return {{"position", worst.position},
          {"values", values},
          {"reference", realToJson(worst.reference)},
          {"bound", realToJson(worst.bound)},
          {"distance", realToJson(worst.distance)},
          {"wrong_elements", worst.wrong},
          {"elements", worst.elements},
          {"evidence", toJson(worst.evidence)}};
}

WorstElement worstFromJson(const json& from) {
  WorstElement worst{from.at("position"),
                     {},
                     realFromJson(from.at("reference")),
                     realFromJson(from.at("bound")),
                     realFromJson(from.at("distance")),
                     from.at("wrong_elements"),
                     from.at("elements"),
                     evidenceFromJson(from.at("evidence"))};
  for (const auto& item : from.at("values").items()) {
    worst.values.emplace_back(item.key(), realFromJson(item.value()));
  }
  return worst;
}

}  // namespace

std::optional<FindingKind> findKind(std::string_view name) {
  const auto* found = std::ranges::find(kKindNames, name);
  if (found == kKindNames.end()) return std::nullopt;
  return static_cast<FindingKind>(found - kKindNames.begin());
}

std::string Finding::signature() const {
  return strCat(nameOf(kind), ':', op, ':', backend, detail.empty() ? "" : ":", detail);
}

void putNewFirst(std::vector<Finding>& findings) {
  std::ranges::stable_partition(findings, [](const Finding& f) { return f.known.empty(); });
}

bool hasSameSymptom(const Finding& a, const Finding& b) {
  // Sizes and names change as a program shrinks, and the opening words of an error do not.
  const auto symptomOf = [](const Finding& finding) {
    constexpr std::size_t kOpeningLetters = 60;
    std::string letters =
        finding.endsRun() ? finding.message.substr(0, finding.message.find('\n')) : "";
    std::erase_if(letters, [](unsigned char letter) { return std::isalpha(letter) == 0; });
    return std::tuple(finding.kind == FindingKind::loss ? FindingKind::output : finding.kind,
                      finding.backend, finding.detail, letters.substr(0, kOpeningLetters));
  };
  return symptomOf(a) == symptomOf(b);
}

double Finding::actual() const {
  const auto own =
      std::ranges::find(worst->values, backend, [](const auto& entry) { return entry.first; });
  return own != worst->values.end() ? own->second : NAN;
}

json realToJson(double value) {
  return std::isfinite(value) ? json(value) : json(formatReal(value));
}

double realFromJson(const json& json) {
  return json.is_string() ? std::strtod(json.get<std::string>().c_str(), nullptr)
                          : json.get<double>();
}

std::string formatJson(const json& json) {
  return json.dump(2, ' ', false, json::error_handler_t::replace) + '\n';
}

json toJson(const Finding& finding) {
  json out{{"signature", finding.signature()},
           {"kind", nameOf(finding.kind)},
           {"op", finding.op},
           {"backend", finding.backend},
           {"detail", finding.detail},
           {"node", finding.node},
           {"part", finding.part},
           {"operand", finding.operand},
           {"shared", !finding.alsoWrong.empty()},
           {"also_wrong", finding.alsoWrong},
           {"right", finding.right},
           {"message", finding.message},
           {"known", !finding.known.empty()},
           {"known_issue", finding.known},
           {"emulated", finding.isEmulated()}};
  if (const auto& emulation = finding.emulation) {
    out["emulation"] = {{"multiprocessors", emulation->multiprocessors},
                        {"contained", emulation->wasContained},
                        {"stray_access", emulation->isStrayAccess},
                        {"reads_unwritten", emulation->readsUnwritten},
                        {"notes", emulation->notes},
                        {"doubts", emulation->uncertainties}};
  }
  if (finding.isCrashOrHang()) out["ending"] = finding.ending;
  if (finding.against != Against::reference)
    out.update({{"against", finding.against}, {"right_nearby", finding.isRightNearby}});
  if (!finding.kernels.empty()) out["kernels"] = finding.kernels;
  if (finding.worst) out["worst"] = toJson(*finding.worst);
  if (finding.endToEnd) {
    json& distances = out["end_to_end"] = {{"between", finding.endToEnd->between}};
    for (const auto& [key, member] : kDistances) {
      if (const auto distance = (*finding.endToEnd).*member) distances[key] = realToJson(*distance);
    }
  }
  return out;
}

Finding findingFromJson(const json& json) {
  const std::optional<FindingKind> kind = findKind(json.at("kind").get<std::string>());
  if (!kind) refuse("there is no kind of finding ", quote(json.at("kind").get<std::string>()));
  Finding finding{*kind,
                  json.at("op"),
                  json.at("backend"),
                  json.at("detail"),
                  json.at("node"),
                  json.at("part"),
                  json.at("operand"),
                  json.at("also_wrong"),
                  json.at("right"),
                  json.at("message")};
  finding.ending = json.value("ending", endingInFormat1(finding.message));
  finding.known = json.at("known_issue");
  finding.against = json.value("against", Against::reference);
  finding.isRightNearby = json.value("right_nearby", false);
  finding.kernels = json.value("kernels", finding.kernels);
  if (json.contains("emulation")) {
    const auto& from = json["emulation"];
    finding.emulation = {from.at("multiprocessors"), from.at("contained"), from.at("stray_access"),
                         from.at("reads_unwritten"), from.at("notes"),     from.at("doubts")};
  }
  if (json.contains("worst")) finding.worst = worstFromJson(json["worst"]);
  if (json.contains("end_to_end")) {
    const auto& distances = json["end_to_end"];
    EndToEnd& endToEnd = finding.endToEnd.emplace(EndToEnd{distances.at("between")});
    for (const auto& [key, member] : kDistances) {
      if (distances.contains(key)) endToEnd.*member = realFromJson(distances[key]);
    }
  }
  return finding;
}

}  // namespace opdrift
