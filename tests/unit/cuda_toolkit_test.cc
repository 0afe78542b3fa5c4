#include <gtest/gtest.h>

#include "core/backends/cuda/memcheck.h"
#include "core/backends/cuda/stack.h"
#include "core/base/error.h"

namespace opdrift::cuda {
namespace {

std::string mismatchOf(int capability, int driver, int runtime, const std::string& flags = "") {
  return join(Stack{{{"A GPU", "1.2", capability}}, driver, runtime, flags}.mismatches(), "\n");
}

TEST(CudaStack, DriverIsHeldAgainstTheRuntime) {
  EXPECT_EQ(mismatchOf(90, 13020, 13000), "");
  EXPECT_NE(mismatchOf(90, 12080, 13000).find("up to 12.8, and LibTorch needs 13.0"),
            std::string::npos);
  EXPECT_NE(mismatchOf(90, 12020, 12080).find("that works"), std::string::npos);
  EXPECT_NE(mismatchOf(90, 0, 13000).find("libcuda.so.1"), std::string::npos);
  EXPECT_EQ(mismatchOf(90, 12080, 0), "");
}

TEST(CudaStack, AGpuForOneProcessIsAMismatch) {
  const Stack stack{{{"A GPU", "1.2", 90, true}}, 13000, 13000};
  EXPECT_NE(join(stack.mismatches(), "").find("compute mode"), std::string::npos);
}

TEST(CudaStack, CapabilityIsHeldAgainstTheKernels) {
  const std::string flags =
      "-gencode;arch=compute_80,code=sm_80;-gencode;arch=compute_100a,code=sm_100a";
  for (const int capability : {80, 89, 100})
    EXPECT_EQ(mismatchOf(capability, 13000, 13000, flags), "") << capability;
  for (const int capability : {75, 90, 103})
    EXPECT_NE(mismatchOf(capability, 13000, 13000, flags), "") << capability;
  EXPECT_EQ(mismatchOf(120, 13000, 13000, flags + ";-gencode;arch=compute_80,code=compute_80"), "");
}

TEST(Memcheck, FirstErrorIsKeptWithoutAddresses) {
  EXPECT_EQ(firstMemcheckError(R"(========= COMPUTE-SANITIZER
the program's own line
========= Invalid __global__ read of size 4 bytes
=========     at pool(float *)+0x70
=========     by thread (3,0,0) in block (0,0,0)
=========     Address 0x7f000000000c is out of bounds
=========     and is 1 bytes after the nearest allocation at 0x7f0000000000 of size 12 bytes
========= 
========= Invalid __shared__ write of size 4 bytes
=========     at 0x80 in other()
========= ERROR SUMMARY: 2 errors)"),
            "Invalid __global__ read of size 4 bytes\nat pool(float *)+0x70\n"
            "by thread (3,0,0) in block (0,0,0)\nThe address is out of bounds\nand is 1 bytes "
            "after the nearest allocation");
}

TEST(Memcheck, OnlyASummaryOfNoErrorsIsAPass) {
  EXPECT_FALSE(
      firstMemcheckError("========= COMPUTE-SANITIZER\n========= ERROR SUMMARY: 0 errors"));
  for (const char* output :
       {"", "========= COMPUTE-SANITIZER", "========= ERROR SUMMARY: 1 error",
        "========= Error: Target application terminated before first instrumented API call",
        "========= Error: Device not supported\n========= ERROR SUMMARY: 0 errors"})
    EXPECT_THROW(firstMemcheckError(output), BadInput) << output;
}

}  // namespace
}  // namespace opdrift::cuda
