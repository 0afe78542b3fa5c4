// What the scripts of the Python backends share.
#pragma once

#include "core/emit/python_writer.h"

namespace opdrift {

class SectionWriter : public PythonWriter {
 public:
  SectionWriter(const Graph& graph, const Check& check, const Target& target)
      : PythonWriter(graph, check, &target) {}

  std::vector<Section> sections() {
    writeSections();
    return std::move(sections_);
  }
  // The lines that compare one tensor with what the check expects.
  virtual std::string checkOf(const std::string& tensor) {
    writeCheckOf(tensor);
    return takeLines();
  }

 protected:
  using Aim = Check::Target;
  using Errors = Section::Errors;

  virtual void writeSections() = 0;

  // Makes a section of the lines since the last one.
  void close(Section section) {
    section.code = takeLines();
    sections_.push_back(std::move(section));
  }
  void writeInputs();

  std::vector<ValueId> inputs() const;
  // The results that nothing uses, and those that the backward pass starts from.
  std::vector<ValueId> ends() const;
  // The inputs that get a gradient.
  std::vector<ValueId> leaves() const;
  std::vector<std::string> namesOf(const std::vector<ValueId>& ids) const;
  // The items of `outputs`, and with `withGradients` those of `grads`.
  std::vector<Section::Reading> readingsOfEnds(bool withGradients) const;

 private:
  std::vector<Section> sections_;
};

std::unique_ptr<SectionWriter> eagerWriter(const Graph& graph, const Check& check,
                                           const Target& target);
std::unique_ptr<SectionWriter> modelWriter(const Graph& graph, const Check& check,
                                           const Target& target);
std::unique_ptr<SectionWriter> jittorWriter(const Graph& graph, const Check& check,
                                            const Target& target);

}  // namespace opdrift
