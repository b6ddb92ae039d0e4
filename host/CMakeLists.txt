stint_layer(host USES support PUBLIC Threads::Threads)
