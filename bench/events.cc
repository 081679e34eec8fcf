#include "events.h"

#include <fmt/format.h>

#include <array>

namespace lakepipe::bench {
namespace {

using enum Value::Kind;

constexpr std::array kAdjectives = {"Classic", "Slim",   "Organic", "Wireless", "Crème", "Vintage",
                                    "Kids'",   "Rugged", "Größe L", "Compact",  "Linen", "Waterproof"};
constexpr std::array kNouns = {"jacket", "kettle", "headphones", "backpack",     "desk lamp", "sneakers",
                               "tent",   "mug",    "keyboard",   "27\" monitor", "café set",  "notebook"};
constexpr uint64_t kProducts = 20'000;

// SplitMix64, which costs nothing to seed: a session or a product gets the same traits from its number each
// time.
class Dice {
 public:
  explicit Dice(uint64_t seed) : state_(seed) {}

  uint64_t Next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }
  uint64_t Below(uint64_t limit) { return Next() % limit; }
  // Small numbers are the more popular.
  uint64_t Skewed(uint64_t limit) { return Below(Below(limit) + 1); }
  bool Percent(uint64_t chance) { return Below(100) < chance; }
  template <typename Choices>
  const auto& Pick(const Choices& choices) {
    return choices[Skewed(choices.size())];
  }

 private:
  uint64_t state_;
};

std::string_view PickType(Dice& dice) {
  constexpr std::array<std::pair<std::string_view, uint64_t>, 7> kPercents = {{{"page_view", 30},
                                                                               {"heartbeat", 22},
                                                                               {"click", 16},
                                                                               {"add_to_cart", 12},
                                                                               {"search", 10},
                                                                               {"checkout", 7},
                                                                               {"error", 3}}};
  uint64_t roll = dice.Below(100);
  size_t at = 0;
  for (; roll >= kPercents[at].second; ++at) roll -= kPercents[at].second;
  return kPercents[at].first;
}

std::string ProductName(uint64_t product) {
  return fmt::format("{} {}", kAdjectives[product % kAdjectives.size()],
                     kNouns[product / kAdjectives.size() % kNouns.size()]);
}

Value Uuid(Dice& dice) {
  const std::array bits = {dice.Next(), dice.Next()};
  return Value::Text(fmt::format("{:08x}-{:04x}-4{:03x}-a{:03x}-{:012x}", bits[0] >> 32,
                                 bits[0] >> 16 & 0xffff, bits[0] & 0xfff, bits[1] >> 52,
                                 bits[1] & 0xffff'ffff'ffff));
}

Value Device(Dice& session, bool bot) {
  constexpr std::array kSystems = {"Android", "iOS", "Windows", "macOS", "Linux"};
  constexpr std::array kBrowsers = {"Chrome", "Safari", "Edge", "Firefox", "Samsung Internet"};
  constexpr std::array kWidths = {390, 1920, 412, 360, 1536, 1440, 820, 2560};
  Value device{.kind = kRecord};
  device.Add("os", Value::Text(session.Pick(kSystems)));
  const uint64_t version = 140 - session.Skewed(20);
  device.Add("browser", Value::Text(fmt::format("{} {}", session.Pick(kBrowsers), version)));
  device.AddOptional("screen_width", session.Percent(80) ? Value::Integer(session.Pick(kWidths)) : Value());
  device.Add("is_bot", Value::Boolean(bot));
  return device;
}

Value Geo(Dice& session) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 12> kPlaces = {{{"US", "New York"},
                                                                                      {"GB", "London"},
                                                                                      {"US", "Chicago"},
                                                                                      {"DE", "München"},
                                                                                      {"FR", "Paris"},
                                                                                      {"BR", "São Paulo"},
                                                                                      {"IN", "Mumbai"},
                                                                                      {"JP", "東京"},
                                                                                      {"CA", "Montréal"},
                                                                                      {"AU", "Sydney"},
                                                                                      {"PL", "Łódź"},
                                                                                      {"NO", "Tromsø"}}};
  const auto& [country, city] = session.Pick(kPlaces);
  Value geo{.kind = kRecord};
  geo.Add("country", Value::Text(country));
  geo.AddOptional("city", session.Percent(85) ? Value::Text(city) : Value());
  return geo;
}

Value Page(Dice& dice, uint64_t product) {
  constexpr std::array kReferrers = {"https://search.example/", "https://shop.example/",
                                     "https://social.example/feed", "https://mail.example/inbox"};
  std::string url = fmt::format("https://shop.example/products/{}", product);
  if (dice.Percent(20)) url += fmt::format("?click_id={:012x}", dice.Next() >> 16);
  Value page{.kind = kRecord};
  page.AddOptional("url", Value::Text(url));
  page.AddOptional("title", Value::Text(ProductName(product) + " | Example Shop"));
  page.AddOptional("referrer", dice.Percent(45) ? Value::Text(dice.Pick(kReferrers)) : Value());
  return page;
}

Value Item(Dice& dice, uint64_t product, uint64_t& total_cents) {
  constexpr std::array kVariants = {"black", "white", "navy / M", "red / XL", "2-pack"};
  const uint64_t quantity = 1 + dice.Skewed(4);
  const uint64_t cents = Dice(product).Skewed(300) * 100 + 99;
  total_cents += quantity * cents;
  Value item{.kind = kRecord};
  item.Add("sku", Value::Text(fmt::format("SKU-{:05}", product)));
  item.Add("name", Value::Text(ProductName(product)));
  item.Add("quantity", Value::Integer(quantity));
  item.Add("price", Value::Hundredths(cents));
  item.AddOptional("variant", dice.Percent(40) ? Value::Text(dice.Pick(kVariants)) : Value());
  return item;
}

Value Properties(Dice& dice) {
  constexpr std::array kLocales = {"en-US", "en-GB", "de-DE", "fr-FR", "pt-BR", "ja-JP"};
  constexpr std::array kSources = {"newsletter", "search", "social", "affiliate"};
  constexpr std::array kExperiments = {"exp_checkout", "exp_ranking", "exp_banner", "exp_prices", "exp_menu"};
  constexpr std::array kArms = {"control", "a", "b"};
  Value map{.kind = kMap};
  map.Add("release", Value::Text(fmt::format("4.{}.0", 31 - dice.Skewed(12))));
  if (dice.Percent(60)) map.Add("locale", Value::Text(dice.Pick(kLocales)));
  if (dice.Percent(30)) map.Add("utm_source", Value::Text(dice.Pick(kSources)));
  if (dice.Percent(20)) map.Add("utm_campaign", Value::Text(fmt::format("spring-{}", dice.Skewed(400))));
  for (const char* experiment : kExperiments) {
    if (dice.Percent(15)) map.Add(experiment, Value::Text(dice.Pick(kArms)));
  }
  return map;
}

Value Query(Dice& dice, uint64_t product) {
  const std::string name = ProductName(product);
  return Value::Text(dice.Percent(25) ? fmt::format("\"{}\" under {}", name, 10 * (1 + dice.Below(20)))
                                      : name);
}

Value Stack(Dice& dice) {
  constexpr std::array kFields = {"price", "length", "id", "total"};
  std::string text = fmt::format("TypeError: cannot read \"{}\" of undefined", dice.Pick(kFields));
  for (uint64_t frames = 1 + dice.Below(4); frames > 0; --frames) {
    const uint64_t place = dice.Skewed(5000);
    text += fmt::format("\n\tat render (chunk-{}.js:{}:{})", place % 17, place, place % 80);
  }
  return Value::Text(text);
}

Value Note(Dice& dice) {
  constexpr std::array kNotes = {"Leave it at the door.\nThanks!", "Ring \"Müller\", 2nd floor",
                                 "Happy birthday 🎂\nLove, Zoë", "Gate code 12\\34", "置き配でお願いします"};
  return Value::Text(dice.Pick(kNotes));
}

}  // namespace

EventGenerator::Event EventGenerator::Next(int64_t event_id, int64_t received_ms) {
  constexpr std::array kCurrencies = {"USD", "EUR", "GBP", "JPY", "BRL"};
  constexpr std::array kTargets = {"button#buy", "a[rel=\"next\"]", "img.gallery", "nav > a.cart",
                                   "input[name=\"size\"]"};
  constexpr uint64_t kEventsInSession = 12;
  constexpr uint64_t kOpenSessions = 50'000;
  Dice dice(random_());
  Dice session(event_id / kEventsInSession + dice.Below(kOpenSessions));
  const std::string_view type = PickType(dice);
  const bool bot = session.Percent(4);
  const bool checkout = type == "checkout";
  const uint64_t product = dice.Skewed(kProducts);

  Value items{.kind = kList};
  uint64_t cents = 0;
  if (checkout || type == "add_to_cart") items.parts.push_back(Item(dice, product, cents));
  for (uint64_t more = checkout ? dice.Below(5) : 0; more > 0; --more)
    items.parts.push_back(Item(dice, dice.Skewed(kProducts), cents));

  Value event{.kind = kRecord};
  event.Add("event_id", Value::Integer(event_id));
  event.Add("event_type", Value::Text(type));
  event.Add("occurred_at", Value::Millis(received_ms - static_cast<int64_t>(dice.Skewed(5000))));
  event.Add("session_id", Uuid(session));
  event.AddOptional("user_id", session.Percent(60) ? Value::Integer(session.Below(5'000'000)) : Value());
  event.Add("device", Device(session, bot));
  event.Add("geo", Geo(session));
  event.AddOptional("page", type != "heartbeat" ? Page(dice, product) : Value());
  event.AddOptional("duration_ms", type == "page_view" || type == "heartbeat"
                                       ? Value::Integer(dice.Skewed(30'000))
                                       : Value());
  event.AddOptional("target", type == "click" ? Value::Text(dice.Pick(kTargets)) : Value());
  event.AddOptional("search_text", type == "search" ? Query(dice, product) : Value());
  event.AddOptional("result_count", type == "search" ? Value::Integer(dice.Skewed(500)) : Value());
  event.AddOptional("stack", type == "error" ? Stack(dice) : Value());
  event.AddOptional("amount", cents > 0 ? Value::Hundredths(cents) : Value());
  event.AddOptional("currency", cents > 0 ? Value::Text(session.Pick(kCurrencies)) : Value());
  event.AddOptional("note", checkout && dice.Percent(40) ? Note(dice) : Value());
  event.Add("properties", Properties(dice));
  event.Add("items", std::move(items));
  return {std::move(event), type != "heartbeat" && !bot};
}

}  // namespace lakepipe::bench
