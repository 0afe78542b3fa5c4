#include "core/backends/python/protocol.h"

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "core/base/error.h"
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

Reply::Tensor readTensor(const json& header, std::string_view& values) {
  if (header.is_null()) return {};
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
  return {std::make_shared<const HostTensor>(std::move(host)), layout};
}

}  // namespace

std::string Inspection::versionOf(std::string_view module) const {
  const auto found = std::ranges::find(versions, module, [](const auto& row) { return row.first; });
  return found != versions.end() ? found->second : "";
}

Reply parseReply(std::string_view body) {
  return readHeader(body, [&](const json& header) {
    Reply reply{integral(header.at("section"))};
    if (header.contains("error")) {
      const json& error = header["error"];
      reply.error = {error.at("kinds"), error.at("message"),
                     static_cast<int>(std::clamp<Index>(integral(error.at("status")), -255, 255))};
      require(!reply.error->kinds.empty(), "an error has no class");
      return reply;
    }
    std::string_view values = body.substr(std::min(body.find('\0'), body.size() - 1) + 1);
    for (const json& tensor : header.at("tensors"))
      reply.tensors.push_back(readTensor(tensor, values));
    require(values.empty(), "there are more values than tensors");
    return reply;
  });
}

Inspection parseInspection(std::string_view body) {
  return readHeader(body, [](const json& header) {
    Inspection inspection{header.at("python")};
    for (const auto& item : header.at("versions").items())
      inspection.versions.emplace_back(
          item.key(), item.value().is_null() ? "" : item.value().get<std::string>());
    for (const json& pair : header.at("queries")) {
      const auto* owner = std::ranges::find(LeakProbe::kNames, pair.at(0).get<std::string>());
      const std::string name = pair.at(1);
      require(owner != LeakProbe::kNames.end() && Scanner(name).word("a name") == name,
              "there is no query ", quote(name));
      inspection.leakProbes.push_back(
          {static_cast<LeakProbe::Of>(owner - LeakProbe::kNames.begin()), name});
    }
    return inspection;
  });
}

}  // namespace opdrift::python
