#pragma once

#include <histedit.h>

#include <string>

namespace lakepipe::cli {

// Reads lines from a terminal, with editing and a history that lasts between runs. There is one at a time.
class LineEditor {
 public:
  enum class Outcome { kLine, kInterrupted, kEnd };

  LineEditor();
  LineEditor(const LineEditor&) = delete;
  LineEditor& operator=(const LineEditor&) = delete;
  ~LineEditor();

  // Appends the line, with its newline, to `text`.
  Outcome Read(const char* prompt, std::string& text);
  void Remember(const std::string& entry);

 private:
  std::string history_path_;
  History* history_;
  EditLine* editor_;
};

}  // namespace lakepipe::cli
