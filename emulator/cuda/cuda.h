// Our stand-in for the CUDA Toolkit's headers, written from how PyTorch's source uses them. The
// build points each of the toolkit's file names at this one.
#pragma once

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "emulator/cuda/libraries.h"
#include "emulator/cuda/math.h"
#include "emulator/cuda/synchronization.h"

// A device-side assertion ends the run, and not the process.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
#define __assert_fail opdriftAssertFail
extern "C" __attribute__((noreturn)) void opdriftAssertFail(const char* condition, const char* file,
                                                            unsigned line,
                                                            const char* function) noexcept;
