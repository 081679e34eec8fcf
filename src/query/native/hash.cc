#include <openssl/evp.h>
#include <zlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <bit>

#include "base/murmur3.h"
#include "query/native/native.h"

namespace lakepipe::query {
namespace {

void Sha2(NativeCall& call) {
  const int64_t bits = call.Long(1) == 0 ? 256 : call.Long(1);
  const EVP_MD* algorithm = bits == 224   ? EVP_sha224()
                            : bits == 256 ? EVP_sha256()
                            : bits == 384 ? EVP_sha384()
                            : bits == 512 ? EVP_sha512()
                                          : nullptr;
  if (algorithm == nullptr) return;
  std::string digest(bits / 8, '\0');
  EVP_Digest(call.Text(0).data(), call.Text(0).size(), reinterpret_cast<unsigned char*>(digest.data()),
             nullptr, algorithm, nullptr);
  call.ReturnText(digest);
}

// The low bytes of an integer, little-endian, which is how Spark hashes numbers.
void IntegerBytes(NativeCall& call) {
  const auto bytes = std::bit_cast<std::array<char, 8>>(call.Long(0));
  call.ReturnText({bytes.data(), static_cast<size_t>(call.Long(1))});
}

void FloatBits(NativeCall& call) {
  const double value = call.Double(0) == 0 ? 0.0 : call.Double(0);
  call.ReturnInteger(call.Long(1) == 4 ? std::bit_cast<int32_t>(static_cast<float>(value))
                                       : std::bit_cast<int64_t>(value));
}

}  // namespace

void AddHashNatives(NativeFunctions& functions) {
  functions.insert(functions.end(),
                   {
                       {"sha2", {kBytes, kLong}, kBytes, Sha2},
                       {"crc32",
                        {kBytes},
                        kLong,
                        [](NativeCall& call) {
                          call.ReturnInteger(crc32_z(0, reinterpret_cast<const Bytef*>(call.Text(0).data()),
                                                     call.Text(0).size()));
                        }},
                       {"integer_bytes", {kLong, kLong}, kBytes, IntegerBytes},
                       {"float_bits", {kReal, kLong}, kLong, FloatBits},
                       {"hash",
                        {kBytes, kLong},
                        kLong,
                        [](NativeCall& call) {
                          call.ReturnInteger(Murmur3(call.Text(0), static_cast<uint32_t>(call.Long(1)),
                                                     Murmur3Tail::kSpark));
                        }},
                       {"xxhash64",
                        {kBytes, kLong},
                        kLong,
                        [](NativeCall& call) {
                          call.ReturnInteger(static_cast<int64_t>(
                              XXH64(call.Text(0).data(), call.Text(0).size(), call.Long(1))));
                        }},
                   });
}

}  // namespace lakepipe::query
