# The folders are fixed, since stint finds its runner and the sandbox's resolver from its own place.
install(TARGETS stint stint-runner DESTINATION bin)
install(TARGETS stint-loopback DESTINATION lib)
if(STINT_EXAMPLES)
  install(TARGETS ebm DESTINATION bin)
endif()

add_custom_command(
  OUTPUT stint.1 schema.json
  COMMAND stint --man-page >stint.1
  COMMAND stint schema >schema.json
  DEPENDS stint
  COMMENT "Writing the man page and the JSON Schema")
add_custom_target(generated-docs ALL DEPENDS stint.1 schema.json)

install(FILES ${CMAKE_CURRENT_BINARY_DIR}/stint.1 DESTINATION share/man/man1)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/schema.json DESTINATION share/stint)
install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME stint)
install(FILES completion.zsh DESTINATION share/zsh/site-functions RENAME _stint)
install(FILES modulefile.tcl DESTINATION share/modulefiles/stint RENAME ${PROJECT_VERSION})
install(DIRECTORY ../workflows DESTINATION share/stint USE_SOURCE_PERMISSIONS PATTERN *-run EXCLUDE)
install(DIRECTORY ../docs DESTINATION share/doc/stint)
install(FILES ../README.md ../CHANGELOG.md ../DEVELOPERS.md ../LICENSE DESTINATION share/doc/stint)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The stint maintainers <root@localhost>" CACHE STRING "The Maintainer field of the .deb")
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/DebianLayout.cmake)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "stint chains a campaign's chunks, recovers timeouts from the last sound\nrestart, and deletes no output until its copy is proven.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libssh-4 (>= 0.10)")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "openssh-client, rsync, slurm-client")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "git, munge, slurmctld, slurmd")
include(CPack)
