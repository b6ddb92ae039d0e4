stint_layer(transfer USES host PRIVATE OpenSSL::Crypto)
