#pragma once

#include "cli/settings/setting.h"

namespace dsec::cli {
struct Config;
}

namespace dsec::cli::settings {

// Every setting. Both the reading of a file and the reference follow this.
Rows rows_of(Config& config);

// The part of that beneath [fncall.languages].
Tables language_tables(Config& config);

}  // namespace dsec::cli::settings
