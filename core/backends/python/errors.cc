#include "core/backends/python/errors.h"

#include <algorithm>

#include "core/base/process.h"

namespace opdrift::python {
namespace {

using Cause = Failure::Cause;
using Errors = Section::Errors;

// By automake's convention for a skipped test.
constexpr int kUnsupportedStatus = 77;
// A shell adds the signal that ended its command.
constexpr int kShellSignals = 128;
constexpr std::size_t kLongestMessage = 600;

bool mentions(std::string_view text, std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(phrases, [&](std::string_view phrase) {
    return text.find(phrase) != std::string_view::npos;
  });
}

bool isInternal(std::string_view text) {
  return mentions(text,
                  {"INTERNAL ASSERT", "please report a bug", "Something wrong", "Compile failed"});
}

bool saysUnsupported(std::string_view text) {
  return mentions(text, {"NotImplemented", "not implemented", "NOT_IMPLEMENTED", "Unsupported",
                         "unsupported", "not supported", "does not support", "doesn't support",
                         "not currently supported", " are supported", " is supported",
                         "' with arguments from the '", "the derivative for 'inplace version",
                         "out of memory", "DispatchError", "GuardOnDataDependent",
                         "DynamicOutputShape", "DataDependentOutput", "No ONNX function found"});
}

// An older release lacks the function, or one of its arguments.
bool lacksFunction(const PythonError& error) {
  return error.kinds[0] == "AttributeError" || error.kinds[0] == "TypeError" ||
         mentions(error.message, {"No such operator", "Unknown keyword argument"});
}

Cause causeOf(const PythonError& error, const Section& section) {
  const std::string text = strCat(join(error.kinds, " "), ' ', error.message);
  if (mentions(text, {"illegal memory access", "misaligned address", "device-side assert",
                      "unspecified launch failure", "illegal instruction"}))
    return Cause::died;
  switch (section.errors) {
    case Errors::leak:
      return error.kinds[0] == "AssertionError" && error.message.starts_with("the references")
                 ? Cause::leaked
                 : Cause::unsupported;
    case Errors::internalOnly:
      return isInternal(text) ? Cause::refused : Cause::unsupported;
    case Errors::reported:
      return saysUnsupported(text) || (section.node >= 0 && lacksFunction(error))
                 ? Cause::unsupported
                 : Cause::refused;
    default:
      return Cause::unsupported;
  }
}

// TorchScript puts the error itself after pages of source.
std::string gistOf(const PythonError& error) {
  const std::string_view text = trim(error.message);
  if (const std::size_t last = text.rfind("\nRuntimeError: "); last != std::string_view::npos)
    return plainText(text.substr(last + 1));
  return plainText(strCat(error.kinds.back(), ": ", text.substr(0, text.find("\n\nSet TORCH"))));
}

}  // namespace

std::string plainText(std::string_view text) {
  std::string out;
  bool isInTraceback = false;
  for (const std::string_view line : split(trim(text), '\n')) {
    isInTraceback =
        mentions(line, {"most recent call last"}) || (isInTraceback && line.starts_with(' '));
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

Failure failureOf(const PythonError& error, const Section& section, std::string_view output) {
  Failure failure{causeOf(error, section), section.node, section.phase, gistOf(error),
                  section.stage};
  if (failure.cause == Cause::leaked) failure.message = error.message;
  if (error.status == 0) return failure;
  const int signal = error.status < 0 ? -error.status : error.status - kShellSignals;
  const bool died = signal > 0 && signal < 32;
  output.remove_prefix(output.size() - std::min(output.size(), kLongestMessage));
  failure.cause = died ? Cause::died
                       : (error.status == kUnsupportedStatus ? Cause::unsupported : Cause::refused);
  failure.message = trim(strCat(
      died ? strCat("died of ", signalName(signal)) : strCat("exited with status ", error.status),
      '\n', plainText(output)));
  return failure;
}

}  // namespace opdrift::python
