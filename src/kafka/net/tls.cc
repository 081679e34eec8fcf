#include "kafka/net/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/x509v3.h>

#include <filesystem>

#include "base/error.h"
#include "base/text.h"

namespace lakepipe::kafka {
namespace {

using Certificate = Handle<X509, X509_free>;
using PrivateKey = Handle<EVP_PKEY, EVP_PKEY_free>;

// One read of the socket then gets many TLS records.
constexpr size_t kReadAheadBytes = size_t{128} << 10;

void RequireUsable(bool works, std::string_view setting) {
  if (!works)
    throw Error(kKafkaUnavailable, "the Kafka setting {} cannot be used: {}", setting, TakeTlsProblem());
}

Bio Reading(const std::string& text) {
  return Bio(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

std::vector<Certificate> CertificatesIn(const std::string& pem, std::string_view setting) {
  const Bio in = Reading(pem);
  std::vector<Certificate> certificates;
  while (Certificate next{PEM_read_bio_X509(in.get(), nullptr, nullptr, nullptr)})
    certificates.push_back(std::move(next));
  RequireUsable(!certificates.empty(), setting);
  ERR_clear_error();
  return certificates;
}

}  // namespace

std::string TakeTlsProblem() {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return reason == nullptr ? "" : reason;
}

TlsContext::TlsContext(const ClientSettings& settings)
    : context_(SSL_CTX_new(TLS_client_method())),
      checks_host_(!EqualsIgnoreCase(settings.Text("ssl.endpoint.identification.algorithm"), "none")) {
  SSL_CTX* context = context_.get();
  RequireUsable(context != nullptr, "security.protocol");
  SSL_CTX_set_verify(
      context, settings.Flag("enable.ssl.certificate.verification", true) ? SSL_VERIFY_PEER : SSL_VERIFY_NONE,
      nullptr);
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  SSL_CTX_set_read_ahead(context, 1);
  SSL_CTX_set_default_read_buffer_len(context, kReadAheadBytes);
  if (const std::string suites = settings.Text("ssl.cipher.suites"); !suites.empty())
    RequireUsable(SSL_CTX_set_cipher_list(context, suites.c_str()) == 1, "ssl.cipher.suites");
  Trust(settings);
  Identify(settings);
}

void TlsContext::Trust(const ClientSettings& settings) {
  SSL_CTX* context = context_.get();
  X509_STORE* store = SSL_CTX_get_cert_store(context);
  const std::string pem = settings.Text("ssl.ca.pem");
  const std::string location = settings.Text("ssl.ca.location");
  if (!pem.empty()) {
    for (const Certificate& certificate : CertificatesIn(pem, "ssl.ca.pem"))
      RequireUsable(X509_STORE_add_cert(store, certificate.get()) == 1, "ssl.ca.pem");
  }
  if (!location.empty()) {
    std::error_code ignored;
    const auto load =
        std::filesystem::is_directory(location, ignored) ? SSL_CTX_load_verify_dir : SSL_CTX_load_verify_file;
    RequireUsable(load(context, location.c_str()) == 1, "ssl.ca.location");
  }
  if (pem.empty() && location.empty()) SSL_CTX_set_default_verify_paths(context);
  if (const std::string revoked = settings.Text("ssl.crl.location"); !revoked.empty()) {
    RequireUsable(X509_STORE_load_file(store, revoked.c_str()) == 1, "ssl.crl.location");
    X509_STORE_set_flags(store, X509_V_FLAG_CRL_CHECK);
  }
}

void TlsContext::Identify(const ClientSettings& settings) {
  SSL_CTX* context = context_.get();
  if (const std::string path = settings.Text("ssl.certificate.location"); !path.empty())
    RequireUsable(SSL_CTX_use_certificate_chain_file(context, path.c_str()) == 1, "ssl.certificate.location");
  if (const std::string pem = settings.Text("ssl.certificate.pem"); !pem.empty()) {
    const auto chain = CertificatesIn(pem, "ssl.certificate.pem");
    RequireUsable(SSL_CTX_use_certificate(context, chain[0].get()) == 1, "ssl.certificate.pem");
    for (size_t i = 1; i < chain.size(); ++i) SSL_CTX_add1_chain_cert(context, chain[i].get());
  }
  // Even an empty one keeps OpenSSL from asking the terminal.
  std::string password = settings.Text("ssl.key.password");
  for (const std::string setting : {"ssl.key.location", "ssl.key.pem"}) {
    const std::string value = settings.Text(setting);
    if (value.empty()) continue;
    const Bio in = setting == "ssl.key.pem" ? Reading(value) : Bio(BIO_new_file(value.c_str(), "r"));
    const PrivateKey key(in ? PEM_read_bio_PrivateKey(in.get(), nullptr, nullptr, password.data()) : nullptr);
    RequireUsable(key && SSL_CTX_use_PrivateKey(context, key.get()) == 1, setting);
  }
  if (const std::string path = settings.Text("ssl.keystore.location"); !path.empty())
    LoadKeyStore(path, settings.Text("ssl.keystore.password"));
}

void TlsContext::LoadKeyStore(const std::string& path, const std::string& password) {
  const Bio in(BIO_new_file(path.c_str(), "rb"));
  const Handle<PKCS12, PKCS12_free> store(in ? d2i_PKCS12_bio(in.get(), nullptr) : nullptr);
  PrivateKey key;
  Certificate certificate;
  Handle<STACK_OF(X509), OSSL_STACK_OF_X509_free> chain;
  RequireUsable(store && PKCS12_parse(store.get(), password.c_str(), std::out_ptr(key),
                                      std::out_ptr(certificate), std::out_ptr(chain)) == 1,
                "ssl.keystore.location");
  RequireUsable(SSL_CTX_use_cert_and_key(context_.get(), certificate.get(), key.get(), chain.get(), 1) == 1,
                "ssl.keystore.location");
}

Bio TlsContext::NewFilter(const std::string& host) const {
  Bio filter(BIO_new_ssl(context_.get(), /*client=*/1));
  RequireUsable(filter != nullptr, "security.protocol");
  SSL* session = nullptr;
  BIO_get_ssl(filter.get(), &session);
  const bool is_ip_address =
      Handle<ASN1_OCTET_STRING, ASN1_OCTET_STRING_free>(a2i_IPADDRESS(host.c_str())) != nullptr;
  if (!is_ip_address) SSL_set_tlsext_host_name(session, host.c_str());
  if (!checks_host_) return filter;
  // A certificate does not spell the dot that makes a name absolute.
  const std::string name = host.ends_with('.') ? host.substr(0, host.size() - 1) : host;
  RequireUsable(!name.empty() && SSL_set1_host(session, name.c_str()) == 1,
                "ssl.endpoint.identification.algorithm");
  return filter;
}

}  // namespace lakepipe::kafka
