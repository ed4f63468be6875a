#pragma once

#include <string>

namespace dsec {

std::string host_name();

}  // namespace dsec
