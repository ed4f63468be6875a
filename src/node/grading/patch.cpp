#include "node/grading/patch.h"

#include <git2.h>
#include <strings.h>

#include <algorithm>
#include <memory>

#include "base/defer.h"
#include "base/text.h"
#include "base/units.h"
#include "jail/helper/path_walk.h"

namespace dsec::node {
namespace {

using backends::Side;

constexpr uint64_t header_bytes = 256;  // counted for each file
// Comparing more lines than that can take minutes, so it goes as binary.
constexpr size_t largest_text = 8 * MiB;

uint32_t mode_in_git(uint32_t mode) {
  if (S_ISLNK(mode)) return GIT_FILEMODE_LINK;
  if (!S_ISREG(mode)) return 0;
  return (mode & S_IXUSR) != 0 ? GIT_FILEMODE_BLOB_EXECUTABLE : GIT_FILEMODE_BLOB;
}

std::string octal(uint32_t number, int digits) {
  std::string text;
  while (digits-- > 0) text += static_cast<char>('0' + ((number >> (3 * digits)) & 7));
  return text;
}

// Git refuses a whole patch that names one.
bool is_gits_own(std::string_view path) {
  return std::ranges::any_of(split(path, '/'), [](std::string_view name) {
    return name.size() == 4 && strncasecmp(name.data(), ".git", 4) == 0;
  });
}

std::string quoted_for_git(const std::string& name) {
  std::string escaped;
  for (const char letter : name) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte < ' ' || byte > '~') {
      escaped += "\\" + octal(byte, 3);
      continue;
    }
    if (letter == '"' || letter == '\\') escaped += '\\';
    escaped += letter;
  }
  return escaped == name && !name.contains(' ') ? name : concat("\"", escaped, "\"");
}

Result<> check(int returned) {
  if (returned >= 0) return {};
  const git_error* const error = git_error_last();
  return platform_fault(concat("libgit2: ", error != nullptr ? error->message : "it failed"));
}

Result<std::string> id_of(uint32_t mode, const std::string& contents) {
  git_oid id{};
  if (mode != 0)
    DSEC_TRY(check(git_odb_hash(&id, contents.data(), contents.size(), GIT_OBJECT_BLOB)));
  return to_hex({reinterpret_cast<const char*>(id.id), sizeof id.id});
}

// What follows the headers, which libgit2 cannot write for buffers: it knows no modes.
Result<std::string> body_of(const std::string& before, const std::string& after) {
  git_diff_options options = GIT_DIFF_OPTIONS_INIT;
  options.flags = GIT_DIFF_SHOW_BINARY;
  if (std::max(before.size(), after.size()) > largest_text) options.flags |= GIT_DIFF_FORCE_BINARY;
  git_patch* patch = nullptr;
  git_buf buffer{};
  const Defer release([&] {
    git_buf_dispose(&buffer);
    git_patch_free(patch);
  });
  DSEC_TRY(check(git_patch_from_buffers(&patch, before.data(), before.size(), "f", after.data(),
                                        after.size(), "f", &options)));
  DSEC_TRY(check(git_patch_to_buf(&buffer, patch)));
  const std::string_view text(buffer.ptr, buffer.size);
  const size_t start = std::min(text.find("\n@@ "), text.find("\nGIT binary patch\n"));
  if (start == std::string_view::npos) return platform_fault("libgit2 gave an empty patch");
  return std::string(text.substr(start + 1));
}

}  // namespace

Result<> Patch::add(backends::Comparison& disk, const backends::Difference& difference) {
  if (difference.path == top_ || !jail::is_at_or_beneath(difference.path, top_)) return {};
  File file = {.path = difference.path.substr(top_.size() + 1),
               .before = {mode_in_git(difference.before.mode)},
               .after = {mode_in_git(difference.after.mode)}};
  if ((file.before.mode == 0 && file.after.mode == 0) || is_gits_own(file.path)) return {};
  bytes_read_ += header_bytes + file.path.size() + difference.before.size + difference.after.size;
  if (bytes_read_ > most_bytes_) {
    return caused_by(Cause::sandbox,
                     quota_exceeded(concat("the files of the patch pass ", most_bytes_ / MiB,
                                           " MiB at ", quote(difference.path))));
  }
  for (const auto& [side, version] :
       {std::pair(Side::before, &file.before), std::pair(Side::after, &file.after)}) {
    if (version->mode == 0) continue;
    DSEC_ASSIGN(version->contents, disk.read(difference, side));
    if (S_ISLNK(version->mode)) bytes_read_ += version->contents.size();
  }
  // To git, a link in place of a file is a deletion and an addition.
  const bool changes_type = file.before.mode != 0 && file.after.mode != 0 &&
                            S_ISLNK(file.before.mode) != S_ISLNK(file.after.mode);
  if (changes_type) files_.push_back({file.path, std::exchange(file.before, {})});
  files_.push_back(std::move(file));
  return {};
}

Result<std::string> Patch::write(const std::function<Result<>()>& may_go_on) const {
  if (files_.empty()) return "";
  static const int started = git_libgit2_init();
  DSEC_TRY(check(started));
  std::string text;
  for (const File& file : files_) {
    DSEC_TRY(may_go_on());
    DSEC_ASSIGN(const std::string part, text_of(file));
    text += part;
  }
  return text;
}

Result<std::string> Patch::text_of(const File& file) {
  const auto& [path, before, after] = file;
  const bool same_contents = before.contents == after.contents;
  if (before.mode == after.mode && same_contents) return "";
  const std::string old_name = quoted_for_git("a/" + path);
  const std::string new_name = quoted_for_git("b/" + path);
  const std::string old_mode = octal(before.mode, 6);
  const std::string new_mode = octal(after.mode, 6);

  std::string text = concat("diff --git ", old_name, " ", new_name, "\n");
  if (before.mode == 0) {
    text += concat("new file mode ", new_mode, "\n");
  } else if (after.mode == 0) {
    text += concat("deleted file mode ", old_mode, "\n");
  } else if (before.mode != after.mode) {
    text += concat("old mode ", old_mode, "\nnew mode ", new_mode, "\n");
    if (same_contents) return text;
  }
  DSEC_ASSIGN(const std::string old_id, id_of(before.mode, before.contents));
  DSEC_ASSIGN(const std::string new_id, id_of(after.mode, after.contents));
  text +=
      concat("index ", old_id, "..", new_id, before.mode == after.mode ? " " + old_mode : "", "\n");
  if (same_contents) return text;

  DSEC_ASSIGN(const std::string body, body_of(before.contents, after.contents));
  if (body.starts_with("@@")) {
    text += concat("--- ", before.mode == 0 ? "/dev/null" : old_name, "\n+++ ",
                   after.mode == 0 ? "/dev/null" : new_name, "\n");
  }
  return text + body;
}

}  // namespace dsec::node
