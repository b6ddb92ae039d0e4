stint_layer(ssh USES host PRIVATE ssh OpenSSL::Crypto)
