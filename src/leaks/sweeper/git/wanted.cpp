#include "leaks/sweeper/git/wanted.h"

#include <sys/stat.h>

#include "base/text.h"

namespace dsec::leaks::git {
namespace {

constexpr size_t longest_tag_chain = 32;

// Takes the line "`key` ID", if it is next.
std::optional<Id> take_header(Cursor& cursor, std::string_view key) {
  if (!cursor.rest().starts_with(key)) return std::nullopt;
  return Id::from_hex(trim(cursor.until('\n').substr(key.size())));
}

// Git knows this one without storing it.
Id empty_tree(size_t id_size) {
  Checksum sum(id_size);
  sum.add({"tree 0", sizeof "tree 0"});
  return Id::from_bytes(sum.finish());
}

}  // namespace

Result<> Wanted::add(const Id& root) {
  if (!ids_.insert(root).second) return {};
  for (std::vector<Id> ahead = {root}; !ahead.empty();) {
    const Id id = ahead.back();
    ahead.pop_back();
    DSEC_ASSIGN(const ObjectPtr object, objects_.read(id));
    if (object) {
      DSEC_TRY(follow(id, *object, ahead));
    } else if (!objects_.is_partial() && id != empty_tree(objects_.id_size())) {
      // What only it reaches would pass for unwanted.
      return invalid_request(concat("it lacks the object ", to_hex(id.view(objects_.id_size()))));
    }
  }
  return {};
}

Result<> Wanted::follow(const Id& id, const Object& object, std::vector<Id>& ahead) {
  auto visit = [&](const Id& next) {
    if (ids_.insert(next).second) ahead.push_back(next);
  };
  Cursor cursor(object.data);
  bool is_sound = true;
  if (object.type == Type::tree) {
    while (is_sound && !cursor.rest().empty()) {
      const std::optional<mode_t> mode = parse_number<mode_t>(cursor.until(' '), 8);
      cursor.until('\0');
      const Id entry = Id::from_bytes(cursor.take(objects_.id_size()));
      is_sound = mode && !cursor.failed();
      if (is_sound && S_ISDIR(*mode)) visit(entry);
      if (is_sound && (S_ISREG(*mode) || S_ISLNK(*mode))) add_blob(entry);
    }
  } else if (object.type != Type::blob) {
    const std::optional<Id> first =
        take_header(cursor, object.type == Type::tag ? "object " : "tree ");
    while (const std::optional<Id> parent = take_header(cursor, "parent ")) {
      if (!shallow_.contains(id)) visit(*parent);
    }
    // Last, so that it is read next, while the bases of its deltas are in the cache.
    if (first) visit(*first);
    is_sound = first.has_value();
  }
  if (is_sound) return {};
  return invalid_request(concat("the object ", to_hex(id.view(objects_.id_size())), " is damaged"));
}

Result<std::optional<Id>> Wanted::tree_of(const Id& commit) {
  DSEC_ASSIGN(const ObjectPtr object, objects_.read(commit));
  if (!object) return std::nullopt;
  Cursor cursor(object->data);
  const std::optional<Id> tree = take_header(cursor, "tree ");
  return tree == empty_tree(objects_.id_size()) ? std::nullopt : tree;
}

Result<std::vector<Id>> Wanted::line_to(const Id& commit, size_t most) {
  std::vector<Id> line;
  for (std::optional<Id> next = commit; next && has(*next) && line.size() < most;) {
    DSEC_ASSIGN(const ObjectPtr object, objects_.read(*next));
    if (!object) break;
    Cursor cursor(object->data);
    cursor.until('\n');
    const std::optional<Id> parent = take_header(cursor, "parent ");
    if (parent || line.empty()) line.push_back(*next);
    next = parent;
  }
  return line;
}

Result<bool> Wanted::admit(const Id& id) {
  std::vector<Id> tags;
  for (Id next = id; !has(next);) {
    DSEC_ASSIGN(const ObjectPtr object, objects_.read(next));
    if (!object || object->type != Type::tag || tags.size() == longest_tag_chain) return false;
    Cursor cursor(object->data);
    const std::optional<Id> target = take_header(cursor, "object ");
    if (!target) return false;
    tags.push_back(std::exchange(next, *target));
  }
  ids_.insert(tags.begin(), tags.end());
  return true;
}

}  // namespace dsec::leaks::git
