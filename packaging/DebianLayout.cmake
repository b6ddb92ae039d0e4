# Run by CPack on the staged files: Debian has other places for these than a prefix has.
set(share ${CPACK_TEMPORARY_DIRECTORY}/usr/share)
file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
file(RENAME ${share}/doc/stint/LICENSE ${share}/doc/stint/copyright)
file(CREATE_LINK copyright ${share}/doc/stint/LICENSE SYMBOLIC)
file(REMOVE_RECURSE ${share}/modulefiles)
execute_process(COMMAND gzip -9n ${share}/man/man1/stint.1 COMMAND_ERROR_IS_FATAL ANY)
