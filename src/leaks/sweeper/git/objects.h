#pragma once

#include <deque>
#include <map>

#include "leaks/sweeper/git/pack.h"

namespace dsec::leaks::git {

struct Object {
  Type type = Type::blob;
  std::string data;
};
using ObjectPtr = std::shared_ptr<const Object>;

struct ObjectDirectory {
  std::string path;
  bool is_borrowed = false;  // through objects/info/alternates
  std::vector<Pack> packs;
  std::map<Id, std::string> loose;
  std::vector<std::string> pack_files;  // those of `packs`, of every ending
  std::vector<std::string> caches;      // which list objects, and which git can do without
  std::vector<std::string> strays;      // such as what an interrupted fetch left
};

// A repository's objects, and those that it borrows.
class Objects {
 public:
  Result<> open(const std::string& path, size_t id_size);

  size_t id_size() const { return id_size_; }
  // Its own is first.
  const std::deque<ObjectDirectory>& directories() const { return directories_; }
  // It is a partial clone, which need not have all that its commits name.
  bool is_partial() const { return is_partial_; }

  bool has(const Id& id) const;
  // Null if there is none.
  Result<ObjectPtr> read(const Id& id);
  Result<ObjectPtr> read(const Pack& pack, uint64_t offset);
  void drop_cache();

 private:
  using Cache = std::map<std::pair<const Pack*, uint64_t>, ObjectPtr>;

  Result<> scan(ObjectDirectory& directory);
  Result<> scan_packs(ObjectDirectory& directory);
  ObjectPtr recall(const Cache::key_type& place);
  void remember(const Cache::key_type& place, const ObjectPtr& object);

  size_t id_size_ = sha1_size;
  bool is_partial_ = false;
  std::deque<ObjectDirectory> directories_;
  Cache recent_;  // the bases of deltas; when it is full it becomes `older_`
  Cache older_;
  size_t recent_size_ = 0;
};

}  // namespace dsec::leaks::git
