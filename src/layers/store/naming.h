#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "base/units.h"

// Names and limits that are the same in every kind of store.
namespace dsec::layers {

// Holds unfinished work. No key lies in it.
inline constexpr std::string_view drafts_folder = "tmp";

// The most that `get` reads.
inline constexpr size_t largest_small_object = GiB;

// Lists leave out files of any other name, which something else has put there.
bool is_object_name(std::string_view name);

// Refuses what one kind of store would take and another would not, or would read as a path.
Result<> check_key(std::string_view key);
Result<> check_folder(std::string_view folder);

// A new name in the drafts' folder.
std::string new_draft_name(std::string_view writer);
bool is_draft_of(std::string_view name, std::string_view writer);
// A process that gave no writer's name has nobody to clean up after it, so age decides.
bool is_forgotten_draft(std::string_view name, double modified_at);

}  // namespace dsec::layers
