# To submit this to OSS-Fuzz, add homepage, main_repo and primary_contact.
language: c++
base_os_version: ubuntu-24-04
fuzzing_engines:
  - libfuzzer
# MemorySanitizer would need LibTorch and all its libraries rebuilt.
sanitizers:
  - address
  - undefined
architectures:
  - x86_64
