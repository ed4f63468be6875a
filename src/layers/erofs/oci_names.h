#pragma once

#include <string_view>

// How a layer's tar names what it deletes.
namespace dsec::layers::erofs {

inline constexpr std::string_view whiteout_prefix = ".wh.";
inline constexpr std::string_view opaque_marker = ".wh..wh..opq";

}  // namespace dsec::layers::erofs
