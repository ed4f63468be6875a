#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "model/fields.h"

namespace dsec::cli {

struct ScreenshotOptions {
  std::string sandbox;
  std::string file;
};

struct TypeOptions {
  std::string sandbox;
  std::string text;
  bool presses_enter = false;
};

struct PressOptions {
  std::string sandbox;
  std::vector<std::string> keys;
};

struct ClickOptions {
  std::string sandbox;
  int64_t x = 0;
  int64_t y = 0;
  std::string button = "left";
  int64_t count = 1;
};

Result<int> run_screenshot(const ScreenshotOptions& options);
Result<int> run_type(const TypeOptions& options);
Result<int> run_press(const PressOptions& options);
Result<int> run_click(const ClickOptions& options);
Result<int> run_guest_files(const Empty& options);

}  // namespace dsec::cli
