stint_layer(remote USES journal ssh transfer)
