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

// An argument may name one of these, although no operand can have it.
inline constexpr std::array<std::string_view, 3> kQuantizedDTypes{"qint8", "quint8", "qint32"};

// Python writes such a word as an attribute of torch.
inline bool isTorchAttribute(std::string_view argument) {
  return argument == "memory_format" || argument == "dtype";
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
