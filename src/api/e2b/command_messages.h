#pragma once

#include "model/command.h"

// The requests of envd's service process.Process.
namespace dsec::api::e2b {

struct Program {
  std::string program;
  std::vector<std::string> args;
  StringMap env;
  std::string directory;

  static void fields(auto& self, auto&& visit) {
    visit("cmd", self.program);
    visit("args", self.args);
    visit("envs", self.env);
    visit("cwd", self.directory);
  }
};

struct Terminal {
  TerminalSize size;

  static void fields(auto& self, auto&& visit) { visit("size", self.size); }
};

struct StartMessage {
  Program process;
  std::optional<Terminal> terminal;
  std::string tag;
  bool has_stdin = true;

  static void fields(auto& self, auto&& visit) {
    visit("process", self.process);
    visit("pty", self.terminal);
    visit("tag", self.tag);
    visit("stdin", self.has_stdin);
  }
};

struct Selector {
  int64_t pid = 0;
  std::string tag;

  static void fields(auto& self, auto&& visit) {
    visit("pid", self.pid);
    visit("tag", self.tag);
  }
};

// A process has one input, whichever name it comes by.
struct Input {
  std::string base64;

  static void fields(auto& self, auto&& visit) {
    visit("stdin", self.base64);
    visit("pty", self.base64);
  }
};

// Any request about a process that has started.
struct ProcessMessage {
  Selector process;
  Input input;
  std::string signal;
  std::optional<Terminal> terminal;

  static void fields(auto& self, auto&& visit) {
    visit("process", self.process);
    visit("input", self.input);
    visit("signal", self.signal);
    visit("pty", self.terminal);
  }
};

// One of a stream. With neither part it only keeps the stream alive.
struct InputMessage {
  std::optional<ProcessMessage> start;
  std::optional<ProcessMessage> data;

  static void fields(auto& self, auto&& visit) {
    visit("start", self.start);
    visit("data", self.data);
  }
};

}  // namespace dsec::api::e2b
