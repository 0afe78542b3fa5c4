#include "emulator/runtime/division.h"

#include <ucontext.h>

#include <csignal>

#include "emulator/runtime/device.h"

namespace opdrift::emulator {
namespace {

struct sigaction previous;

// The length of an instruction's ModRM byte, with its SIB byte and displacement.
int operandLength(const unsigned char* operand) {
  const int mode = operand[0] >> 6;
  if (mode == 3) return 1;
  const bool hasSib = (operand[0] & 7) == 4;
  const bool hasNoBase = (operand[hasSib ? 1 : 0] & 7) == 5;
  const int displacement = mode == 1 ? 1 : (mode == 2 || hasNoBase ? 4 : 0);
  return (hasSib ? 2 : 1) + displacement;
}

void skipDivision(int number, siginfo_t* details, void* context) {
  if (!device.isInKernel || details->si_code != FPE_INTDIV) {
    releaseDivisionTraps();
    raise(number);
    return;
  }
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  const auto* opcode = bitCast<const unsigned char*>(registers[REG_RIP]);
  constexpr unsigned char kByteDivision = 0xf6;
  constexpr unsigned char kDivision = 0xf7;
  while (*opcode != kByteDivision && *opcode != kDivision) ++opcode;  // Past the prefixes.
  if (*opcode == kByteDivision) {
    registers[REG_RAX] &= ~greg_t{0xff00};
  } else {
    registers[REG_RDX] = 0;
  }
  registers[REG_RIP] = bitCast<greg_t>(opcode + 1 + operandLength(opcode + 1));
}

}  // namespace

void catchDivisionTraps() {
  struct sigaction action{};
  action.sa_sigaction = skipDivision;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGFPE, &action, &previous);
}

void releaseDivisionTraps() { sigaction(SIGFPE, &previous, nullptr); }

}  // namespace opdrift::emulator
