// Makes LibTorch claim to be another release.

#include <caffe2/core/common.h>

const std::map<std::string, std::string>& caffe2::GetBuildOptions() {
  static const std::map<std::string, std::string> options{{"TORCH_VERSION", "9.8.7+cpu"}};
  return options;
}
