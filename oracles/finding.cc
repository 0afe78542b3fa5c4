#include "oracles/finding.h"

#include <algorithm>
#include <cmath>
#include <csignal>
#include <map>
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

// A number that may be NaN or infinite.
struct Real {
  double value = 0;
};
void to_json(json& out, Real real) { out = realToJson(real.value); }
void from_json(const json& from, Real& real) { real.value = realFromJson(from); }

// Parts of a finding, under the names that the files have.

struct StoredSample {
  Index index = 0;
  Real actual;
  Real reference;
  Real bound;
  Real distance;
  bool may_be_non_finite = false;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoredSample, index, actual, reference, bound, distance,
                                   may_be_non_finite)

struct StoredEvidence {
  Shape shape;
  std::vector<StoredSample> samples;
  std::vector<std::vector<Real>> heat_map;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoredEvidence, shape, samples, heat_map)

struct StoredWorst {
  Indices position;
  std::map<std::string, Real> values;
  Real reference;
  Real bound;
  Real distance;
  Index wrong_elements = 0;
  Index elements = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoredWorst, position, values, reference, bound, distance,
                                   wrong_elements, elements)

struct StoredEmulation {
  int multiprocessors = 0;
  bool contained = false;
  bool stray_access = false;
  bool reads_unwritten = false;
  std::vector<std::string> notes;
  std::vector<std::string> doubts;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoredEmulation, multiprocessors, contained, stray_access,
                                   reads_unwritten, notes, doubts)

json toJson(const Evidence& evidence) {
  StoredEvidence stored{evidence.shape};
  for (const Sample& each : evidence.samples) {
    stored.samples.push_back({each.index,
                              {each.actual},
                              {each.reference},
                              {each.bound},
                              {each.distance},
                              each.mayBeNonFinite});
  }
  for (const Values& row : evidence.heatMap) {
    std::vector<Real>& cells = stored.heat_map.emplace_back();
    for (const double cell : row) cells.push_back({cell});
  }
  json out = stored;
  if (evidence.equalInputElement) out["twin"] = *evidence.equalInputElement;
  return out;
}

Evidence evidenceFromJson(const json& from) {
  const auto stored = from.get<StoredEvidence>();
  Evidence evidence{stored.shape};
  for (const StoredSample& each : stored.samples) {
    evidence.samples.push_back({each.index, each.actual.value, each.reference.value,
                                each.bound.value, each.distance.value, each.may_be_non_finite});
  }
  for (const std::vector<Real>& cells : stored.heat_map) {
    Values& row = evidence.heatMap.emplace_back();
    for (const Real cell : cells) row.push_back(cell.value);
  }
  if (from.contains("twin")) evidence.equalInputElement = from["twin"].get<Index>();
  return evidence;
}

json toJson(const WorstElement& worst) {
  StoredWorst stored{worst.position,   {},          {worst.reference}, {worst.bound},
                     {worst.distance}, worst.wrong, worst.elements};
  for (const auto& [backend, value] : worst.values) stored.values[backend] = {value};
  json out = stored;
  out["evidence"] = toJson(worst.evidence);
  return out;
}

WorstElement worstFromJson(const json& from) {
  const auto stored = from.get<StoredWorst>();
  WorstElement worst{.position = stored.position,
                     .reference = stored.reference.value,
                     .bound = stored.bound.value,
                     .distance = stored.distance.value,
                     .wrong = stored.wrong_elements,
                     .elements = stored.elements,
                     .evidence = evidenceFromJson(from.at("evidence"))};
  for (const auto& [backend, real] : stored.values) worst.values.emplace_back(backend, real.value);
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
    out["emulation"] = StoredEmulation{emulation->multiprocessors, emulation->wasContained,
                                       emulation->isStrayAccess,   emulation->readsUnwritten,
                                       emulation->notes,           emulation->uncertainties};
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
    const auto from = json["emulation"].get<StoredEmulation>();
    finding.emulation = {from.multiprocessors, from.contained, from.stray_access,
                         from.reads_unwritten, from.notes,     from.doubts};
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
