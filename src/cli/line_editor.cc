#include "cli/line_editor.h"

#include <cerrno>
#include <clocale>
#include <csignal>
#include <cstdlib>

namespace lakepipe::cli {
namespace {

constexpr int kHistoryEntries = 1000;

const char* current_prompt = "";

const char* Prompt(EditLine* /*editor*/) { return current_prompt; }

}  // namespace

LineEditor::LineEditor() {
  // In the plain C locale libedit drops every character beyond ASCII.
  if (std::setlocale(LC_CTYPE, "") == nullptr || MB_CUR_MAX == 1) std::setlocale(LC_CTYPE, "C.UTF-8");
  if (const char* home = std::getenv("HOME")) history_path_ = std::string(home) + "/.lakepipe_history";
  history_ = history_init();
  editor_ = el_init("lakepipe", stdin, stdout, stderr);
  HistEvent event;
  history(history_, &event, H_SETSIZE, kHistoryEntries);
  history(history_, &event, H_SETUNIQUE, 1);
  history(history_, &event, H_LOAD, history_path_.c_str());
  el_set(editor_, EL_EDITOR, "emacs");
  el_set(editor_, EL_PROMPT, Prompt);
  el_set(editor_, EL_HIST, history, history_);
  el_set(editor_, EL_BIND, "^R", "em-inc-search-prev", nullptr);
  el_set(editor_, EL_BIND, "^W", "ed-delete-prev-word", nullptr);
  el_set(editor_, EL_BIND, "\\e[3~", "ed-delete-next-char", nullptr);
}

LineEditor::~LineEditor() {
  el_end(editor_);
  history_end(history_);
}

LineEditor::Outcome LineEditor::Read(const char* prompt, std::string& text) {
  current_prompt = prompt;
  // While a line is typed, Ctrl-C only interrupts the read. While a statement runs, it ends the shell.
  struct sigaction interrupt{};
  struct sigaction before{};
  interrupt.sa_handler = [](int) {};
  sigaction(SIGINT, &interrupt, &before);
  int length = 0;
  errno = 0;
  const char* line = el_gets(editor_, &length);
  const bool interrupted = errno == EINTR;
  sigaction(SIGINT, &before, nullptr);
  if (line == nullptr) return interrupted ? Outcome::kInterrupted : Outcome::kEnd;
  text += line;
  return Outcome::kLine;
}

void LineEditor::Remember(const std::string& entry) {
  HistEvent event;
  history(history_, &event, H_ENTER, entry.c_str());
  history(history_, &event, H_SAVE, history_path_.c_str());
}

}  // namespace lakepipe::cli
