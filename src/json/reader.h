#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/result.h"

namespace boost::json {
class value;  // NOLINT(readability-identifier-naming): Boost names it
}

namespace dsec::json {

// Requests refuse a field they do not know. Replies and others' formats may have more than we read.
enum class Unknown : uint8_t { refuse, ignore };

class Document;

// A place in a Document. Reading it as the wrong type records an error there and gives nothing.
class Node {
 public:
  std::string_view name() const { return name_; }
  bool is_null() const;

  void scalar(bool& value) const;
  void scalar(int64_t& value) const;
  void scalar(double& value) const;
  void scalar(std::string& value) const;
  size_t one_of(std::span<const std::string_view> names) const;

  size_t item_count() const;
  Node item(size_t index) const;
  size_t member_count() const;
  Node member(size_t index) const;

  // Reads this member if it is "NAME" or "NAME_base64".
  bool read_bytes_member(std::string_view name, std::string& bytes) const;
  void report_unknown() const;

 private:
  friend class Document;
  Node(Document& document, const boost::json::value& value, const Node* parent,
       std::string_view name, std::optional<size_t> index = {})
      : document_(&document), value_(&value), parent_(parent), name_(name), index_(index) {}

  std::string path() const;
  void expected(std::string_view kind) const;

  Document* document_;
  const boost::json::value* value_;
  const Node* parent_;
  std::string_view name_;
  std::optional<size_t> index_;
};

// Parsed text and the first error met in it. Keeps Boost.JSON's headers out of ours.
class Document {
 public:
  Document(std::string_view text, Unknown unknown);
  Document(const Document&) = delete;
  Document& operator=(const Document&) = delete;
  ~Document();

  Node root() { return {*this, *value_, nullptr, {}}; }
  const Result<>& status() const { return status_; }

 private:
  friend class Node;
  void fail(std::string message);

  std::unique_ptr<boost::json::value> value_;
  Unknown unknown_;
  Result<> status_;
};

}  // namespace dsec::json
