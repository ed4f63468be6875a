// Nothing here sends a packet.

#include "egress/policy/policy.h"

#include <gmock/gmock.h>

namespace dsec::egress {
namespace {

using testing::HasSubstr;

Policy policy_of(const NetworkRules& rules, Settings settings = {}) {
  settings.services["pypi"].public_urls = {"https://pypi.test/simple"};
  return Policy::make(Site::make(std::move(settings)).value(), rules, false).value();
}

Place at(const char* text, bool is_this_host = false) {
  return {Peer::parse(text).value(), is_this_host};
}

bool allows_address(const Policy& policy, const Place& place) {
  return !policy.objection_to({.dialled = place.peer, .reached = place});
}

bool allows_name(const Policy& policy, const char* name, const Place& place) {
  return !policy.objection_to({.name = name, .dialled = place.peer, .reached = place});
}

TEST(Policy, TheInternetLeavesOutWhatIsNotPublic) {
  const Policy policy = policy_of({.cidrs = {"0.0.0.0/0"}, .internet = true});
  for (const char* text : {"169.254.169.254:80",
                           "168.63.129.16:80",
                           "100.100.100.200:80",
                           "192.0.0.192:80",
                           "0.0.0.0:80",
                           "127.9.9.9:80",
                           "10.0.0.1:80",
                           "172.31.255.255:80",
                           "192.168.0.1:80",
                           "198.19.0.1:80",
                           "224.0.0.1:80",
                           "255.255.255.255:80",
                           "[::]:80",
                           "[::1]:80",
                           "[fe80::1]:80",
                           "[fd00:ec2::254]:80",
                           "[ff02::1]:80",
                           "[::ffff:169.254.169.254]:80",
                           "[::ffff:a00:1]:80",
                           "[::10.0.0.1]:80",
                           "[64:ff9b::a00:1]:80",
                           "[2002:a00:1::]:80",
                           "[2001::1]:80"}) {
    EXPECT_FALSE(allows_address(policy, at(text))) << text;
    EXPECT_FALSE(allows_name(policy, "a.test", at(text))) << text;
    EXPECT_FALSE(policy.may_lead_to_address("a.test", at(text))) << text;
  }
  for (const char* text :
       {"172.32.0.1:1", "9.255.255.255:80", "100.128.0.0:80", "[2001:db8::1]:80"})
    EXPECT_TRUE(allows_name(policy, "a.test", at(text))) << text;
  EXPECT_FALSE(allows_address(policy, at("192.0.2.1:80", true)));
}

TEST(Policy, TheOperatorOpensAndClosesButNeverTheApi) {
  const Settings settings = {
      .open = {"10.1.0.0/16:80-90", "192.0.2.1"}, .closed = {"198.51.100.0/25"}, .api_ports = {85}};
  const Policy policy = policy_of({.internet = true}, settings);
  EXPECT_TRUE(allows_address(policy, at("10.1.2.3:85")));
  EXPECT_FALSE(allows_address(policy, at("10.1.2.3:91")));
  EXPECT_FALSE(allows_address(policy, at("198.51.100.127:80")));
  EXPECT_TRUE(allows_address(policy, at("198.51.100.128:80")));
  EXPECT_TRUE(allows_address(policy, at("192.0.2.1:80", true)));
  EXPECT_FALSE(allows_address(policy, at("192.0.2.1:85", true)));
  EXPECT_FALSE(allows_address(policy_of({}, settings), at("10.1.2.3:85")));
}

TEST(Policy, AServicesRangesAreOpenToItAlone) {
  Settings settings;
  settings.services["wiki"] = {.domains = Texts{"wiki.test"}, .cidrs = {"10.1.0.0/24:443"}};
  const Policy with = policy_of({.services = {{"wiki", {}}}, .internet = true}, settings);
  EXPECT_TRUE(allows_name(with, "wiki.test", at("10.1.0.9:443")));
  EXPECT_TRUE(allows_address(with, at("10.1.0.9:443")));
  EXPECT_FALSE(allows_name(with, "other.test", at("10.1.0.9:443")));
  EXPECT_FALSE(allows_name(with, "wiki.test", at("10.1.0.9:80")));
  EXPECT_FALSE(
      allows_name(policy_of({.internet = true}, settings), "wiki.test", at("10.1.0.9:443")));
}

TEST(Policy, ADeniedOrFilteredServiceOutranksOtherRules) {
  for (const ServiceRule& rule :
       {ServiceRule{.allow = false}, ServiceRule{.before = "2024-01-01"}}) {
    const Policy policy =
        policy_of({.services = {{"pypi", rule}}, .domains = {"pypi.test:*"}, .internet = true});
    EXPECT_EQ(policy.route("pypi.test", 8080).way, Way::denied);
    EXPECT_EQ(policy.route("pypi.dsec.internal", 80).way, rule.allow ? Way::index : Way::denied);
    EXPECT_EQ(policy.route("npm.dsec.internal", 80).way, Way::denied);
    EXPECT_EQ(policy.route("intranet", 80).way, Way::denied);
    EXPECT_EQ(policy.route("notpypi.test", 80).way, Way::relay);
  }
}

TEST(Policy, OldRulesOutliveTheSettingsThatGrantedThem) {
  Settings settings;
  settings.endpoints["model"] = {.address = "10.0.0.1:80", .within = {"10.0.1.0/24"}};
  const SitePtr site = Site::make(settings).value();
  const NetworkRules rules = {.services = {{"gone", {}}, {"model", {}}}, .cidrs = {"10.9.0.0/16"}};
  EXPECT_THAT(Policy::make(site, rules, false).error().message, HasSubstr("closed range"));
  const Policy policy = Policy::make(site, rules, true, {{"model", "10.0.2.1:80"}}).value();
  EXPECT_EQ(policy.route("model.dsec.internal", 80).way, Way::denied);
  EXPECT_FALSE(allows_address(policy, at("10.9.0.1:80")));
}

TEST(Names, NoAddressPassesForAName) {
  EXPECT_EQ(plain_name("A_b.Example.ORG."), "a_b.example.org");
  for (const char* text : {"", ".", "a..b", "127.1", "2130706433", "0x7f.0x1", "a b.test",
                           "a/b.test", "a.test@b.test", "caf\xC3\xA9.test"}) {
    EXPECT_FALSE(plain_name(text)) << text;
  }
  const Domain beneath = Domain::parse("*.a.test").value();
  EXPECT_TRUE(beneath.matches("x.y.a.test", 443));
  EXPECT_FALSE(beneath.matches("a.test", 443));
  EXPECT_FALSE(beneath.matches("xa.test", 443));
  EXPECT_FALSE(beneath.matches("x.a.test", 22));
  for (const char* text : {"*", "*.", "a.*.test", "a.test:0", "a.test:9-8", "a.test:"})
    EXPECT_FALSE(Domain::parse(text)) << text;
}

TEST(Names, PackagesAndTimesHaveOneReading) {
  EXPECT_EQ(plain_package(Registry::pypi, "Friendly_.-Bard"), "friendly-bard");
  EXPECT_EQ(plain_package(Registry::npm, "@Scope/a.b"), "@scope/a.b");
  for (const char* text : {"..", "@a/..", "a/b", "a?b", "a%2fb", "a ", "@a"}) {
    EXPECT_FALSE(plain_package(Registry::npm, text)) << text;
    EXPECT_FALSE(plain_package(Registry::pypi, text)) << text;
  }
  EXPECT_EQ(parse_time("1970-01-02"), 86400);
  EXPECT_EQ(parse_time("1970-01-01T01:00:00.5Z"), 3600.5);
  EXPECT_EQ(parse_time("1970-01-01T03:00-02:30"), 19800);
  for (const char* text : {"", "2023-02-29", "2024-1-1", "2024-01-01T25:00", "2024-01-01T01:00x"})
    EXPECT_FALSE(parse_time(text)) << text;
}

TEST(Site, HeedsNoProxy) {
  const SitePtr site =
      Site::make({.https_proxy = "p.test:1", .no_proxy = {" .lan", "a.test", "10.0.0.0/8"}})
          .value();
  for (const char* host : {"x.lan", "a.test", "b.a.test", "10.1.1.1", "127.0.0.1", "localhost"})
    EXPECT_EQ(site->proxy_for(host, false), nullptr) << host;
  for (const char* host : {"plan", "ba.test", "192.0.2.1"})
    EXPECT_NE(site->proxy_for(host, false), nullptr) << host;
  EXPECT_EQ(site->proxy_for("ba.test", true), nullptr);
}

}  // namespace
}  // namespace dsec::egress
