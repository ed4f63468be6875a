#include "node/grading/grading_layer.h"

#include <ranges>
#include <unordered_map>

#include "layers/erofs/xattrs.h"
#include "node/grading/change_list.h"
#include "node/grading/selection.h"

namespace dsec::node {
namespace {

namespace erofs = layers::erofs;
using backends::Difference;
using backends::Side;

// The sandbox stands still while its files are read.
constexpr uint64_t most_graded_patch_bytes = 8 * MiB;

std::string_view name_in(std::string_view path) { return path.substr(path.rfind('/') + 1); }

erofs::Attributes made_now(uint32_t mode) {
  const double now = unix_seconds();
  const auto seconds = static_cast<int64_t>(now);
  return {.mode = mode,
          .mtime = seconds,
          .mtime_nanoseconds = static_cast<uint32_t>((now - static_cast<double>(seconds)) * 1e9)};
}

void copy_time(const erofs::Attributes& from, erofs::Attributes& to) {
  to.mtime = from.mtime;
  to.mtime_nanoseconds = from.mtime_nanoseconds;
}

bool is_later(const erofs::Attributes& one, const erofs::Attributes& other) {
  return std::pair(one.mtime, one.mtime_nanoseconds) >
         std::pair(other.mtime, other.mtime_nanoseconds);
}

bool runs_as_root(const GradeRequest& request, const SandboxSpec& spec) {
  const std::string user = request.command.user.value_or(spec.init_user.value_or("root"));
  const std::string name = user.substr(0, user.find(':'));
  return name == "root" || name == "0";
}

bool names_users(std::string_view path) { return path == "/etc/passwd" || path == "/etc/group"; }

class LayerWriter {
 public:
  LayerWriter(backends::Comparison& disk, erofs::Tree& tree, erofs::DataSink& data, bool is_fork)
      : disk_(disk), tree_(tree), data_(data), is_fork_(is_fork) {}

  Result<> begin() {
    DSEC_ASSIGN(const auto root, disk_.in_baseline("/"));
    directories_[""] = &tree_.root();
    return tree_.set_root_attributes(root.value_or(erofs::Attributes()));
  }

  // Parents first.
  Result<> apply(const Difference& difference) {
    const std::string& path = difference.path;
    const std::string parent_path(jail::parent_path(path));
    const bool was_directory = difference.before.is_directory();
    if (was_directory && !difference.after.is_directory()) gone_.insert(path);
    if (gone_.contains(parent_path)) return {};
    DSEC_ASSIGN(erofs::Inode* const parent, directory(parent_path));
    if (!difference.after.exists()) return tree_.hide_child(*parent, name_in(path));
    DSEC_ASSIGN(erofs::Inode* const inode, disk_.copy(difference, Side::after, *parent));
    if (inode->is_directory()) directories_[path] = inode;
    // Or a build tool would take it for newer than the hidden tests.
    if (!is_fork_ && is_later(inode->attributes, at_start_))
      copy_time(at_start_, inode->attributes);
    return {};
  }

  Result<> fall_back(const Difference& difference, Fallback fallback) {
    if (fallback == Fallback::baseline) return {};
    const std::string& path = difference.path;
    DSEC_ASSIGN(erofs::Inode* const parent, directory(std::string(jail::parent_path(path))));
    if (fallback == Fallback::nothing) return tree_.hide_child(*parent, name_in(path));
    DSEC_ASSIGN(erofs::Inode* const inode, disk_.copy(difference, Side::before, *parent));
    copy_time(made_now(0), inode->attributes);
    return {};
  }

  // A directory that the baseline lacks gets these permissions at least, whoever made it.
  Result<> open_up(const std::string& path, uint32_t mode, bool only_root_writes) {
    DSEC_ASSIGN(const auto in_baseline, disk_.in_baseline(path));
    if (in_baseline) return {};
    DSEC_ASSIGN(erofs::Inode* const inode, directory(path));
    inode->attributes.mode |= mode;
    if (only_root_writes) {
      inode->attributes.uid = 0;
      inode->attributes.mode &= ~uint32_t{S_IWGRP | S_IWOTH};
    }
    inode->attributes.xattrs.erase(std::string(erofs::access_acl_name));
    inode->attributes.xattrs.erase(std::string(erofs::default_acl_name));
    return {};
  }

  Result<> place(const std::string& path, std::string_view contents) {
    DSEC_ASSIGN(erofs::Inode* const parent, directory(std::string(jail::parent_path(path))));
    const bool is_program = contents.starts_with("#!") || contents.starts_with("\177ELF");
    erofs::Attributes attributes = made_now(S_IFREG | (is_program ? 0755 : 0644));
    attributes.size = contents.size();
    DSEC_ASSIGN(erofs::Inode* const file, tree_.add_child(*parent, name_in(path), attributes));
    if (contents.empty()) return {};
    erofs::FileWriter writer(*file, data_);
    DSEC_TRY(writer.write(0, contents));
    return writer.finish();
  }

 private:
  // In overlayfs the highest layer gives a directory's attributes, so they are the baseline's.
  Result<erofs::Inode*> directory(const std::string& path) {
    std::vector<std::string> absent;
    std::string known = path;
    for (; !directories_.contains(known); known.resize(known.rfind('/'))) absent.push_back(known);
    erofs::Inode* inode = directories_.at(known);
    for (const std::string& next : std::views::reverse(absent)) {
      DSEC_ASSIGN(const auto attributes, disk_.in_baseline(next));
      DSEC_ASSIGN(inode, tree_.add_child(*inode, name_in(next),
                                         attributes.value_or(made_now(S_IFDIR | 0755))));
      directories_[next] = inode;
    }
    return inode;
  }

  backends::Comparison& disk_;
  erofs::Tree& tree_;
  erofs::DataSink& data_;
  bool is_fork_;
  erofs::Attributes at_start_ = made_now(0);
  std::unordered_map<std::string, erofs::Inode*> directories_;
  std::set<std::string> gone_;  // directories of the baseline, which hide what they held
};

// Root can run the agent's code as another user, who must not be able to write a reward.
Result<> add_own_files(LayerWriter& writer, const ReservedPaths& reserved, bool is_for_root) {
  for (const std::string& way : reserved.ways) DSEC_TRY(writer.open_up(way, 0755, is_for_root));
  for (const std::string& path : reserved.fetched) {
    const std::string parent(jail::parent_path(path));
    if (!parent.empty()) DSEC_TRY(writer.open_up(parent, 0777, is_for_root));
  }
  for (const auto& [path, file] : reserved.placed) DSEC_TRY(writer.place(path, file->content.data));
  return {};
}

}  // namespace

Result<GradingLayer> write_grading_layer(backends::Comparison& disk, const GradeRules& rules,
                                         const SandboxSpec& spec, bool wants_patch,
                                         erofs::Tree& tree, erofs::DataSink& data) {
  DSEC_ASSIGN(const ReservedPaths reserved, ReservedPaths::find(disk, rules.request, spec));
  DSEC_ASSIGN(const OwnDirectories own, OwnDirectories::find(disk, spec));
  const backends::Scope scope = {.lists_newer_files = true};
  DSEC_ASSIGN(const std::vector<Difference> differences, disk.differences(scope));
  DSEC_ASSIGN(const std::vector<Verdict> verdicts,
              select_changes(disk, differences, rules, reserved));

  GradingLayer layer;
  if (wants_patch) layer.patch.emplace("", most_graded_patch_bytes);
  GradeResult& graded = layer.graded;
  LayerWriter writer(disk, tree, data, rules.request.fork);
  DSEC_TRY(writer.begin());
  for (size_t at = 0; at < differences.size(); ++at) {
    const Difference& difference = differences[at];
    const auto [let_in, flag, fallback] = verdicts[at];
    DSEC_TRY(let_in ? writer.apply(difference) : writer.fall_back(difference, fallback));
    if (difference.is_only_newer || own.explain(difference)) continue;
    if (let_in && layer.patch && !layer.patch->add(disk, difference)) layer.patch.reset();
    if (let_in && names_users(difference.path)) layer.changes_users = true;
    if (!let_in) graded.left_out.push_back(change_of(difference));
    if (flag) graded.flags.push_back({{difference.path}, *flag, kind_of(difference), let_in});
  }
  DSEC_TRY(add_own_files(writer, reserved, runs_as_root(rules.request, spec)));
  return layer;
}

}  // namespace dsec::node
