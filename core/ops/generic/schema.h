// One entry of the dispatcher, as data.
#pragma once

#include "core/ir/program.h"

namespace opdrift {

enum class ArgumentType : std::uint8_t {
  tensor,
  tensorList,
  optionalTensorList,
  integer,
  real,
  scalar,
  boolean,
  word,
  dtype,
  memoryFormat,
  integerList,
  realList,
  scalarList,
  booleanList,
  device,
  other,  // A generator, a storage or the like, which a program cannot give.
};

// In the order of at::MemoryFormat.
inline constexpr std::array<std::string_view, 4> kMemoryFormats{
    "contiguous_format", "preserve_format", "channels_last", "channels_last_3d"};

// The c10::ScalarType of a dtype that an argument may name, although no input can have it. Empty
// for any other word.
inline std::string_view scalarTypeNameOf(std::string_view dtype) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 8> kNames{
      {{"qint8", "QInt8"},
       {"quint8", "QUInt8"},
       {"qint32", "QInt32"},
       {"float8_e4m3fn", "Float8_e4m3fn"},
       {"float8_e5m2", "Float8_e5m2"},
       {"uint16", "UInt16"},
       {"uint32", "UInt32"},
       {"uint64", "UInt64"}}};
  for (const auto& [inPython, inCpp] : kNames) {
    if (inPython == dtype) return inCpp;
  }
  return {};
}

// Python writes such a word as an attribute of torch.
inline bool isTorchAttribute(std::string_view argument) {
  return argument == "memory_format" || argument.ends_with("dtype");
}

struct ArgumentSchema {
  std::string name;
  ArgumentType type = ArgumentType::other;
  bool isOptional = false;
  bool hasDefault = false;
  bool isWritten = false;
  bool isOut = false;
  int length = 0;  // Of a list, if the schema gives one.

  bool isTensorList() const {
    return type == ArgumentType::tensorList || type == ArgumentType::optionalTensorList;
  }
  bool takesTensors() const { return type == ArgumentType::tensor || isTensorList(); }
  bool isNumberList() const {
    return type >= ArgumentType::integerList && type <= ArgumentType::booleanList;
  }
  bool isRequired() const { return !isOptional && !hasDefault; }
};

struct Schema {
  std::string name;      // Such as "sort".
  std::string overload;  // Such as "stable", or empty.
  std::vector<ArgumentSchema> arguments;
  std::vector<ArgumentType> returns;
  bool runsOnCpu = false;
  bool hasKernel = false;  // Of its own, so autograd does not see through it.
  bool hasSparseKernel = false;
  bool isCore = false;  // Of the Core ATen set.
  bool isRandom = false;
  bool isPointwise = false;
  bool isView = false;

  std::string fullName() const { return overload.empty() ? name : name + '.' + overload; }
};

// The linked LibTorch calls this as the program starts. Without one there is no generic operator.
bool setSchemaSource(std::vector<Schema> (*source)());

}  // namespace opdrift
