#%Module1.0
# For Environment Modules and Lmod. It finds the installation from its own place, so the folder may be moved.
set root $ModulesCurrentModulefile
if {[file type $root] eq "link"} {set root [file join [file dirname $root] [file readlink $root]]}
set root [file normalize [file dirname $root]/../../..]

module-whatis "Runs ensemble campaigns on Slurm"
proc ModulesHelp {} {puts stderr "Runs ensemble campaigns on Slurm. See: man stint"}

# man finds the page from PATH, unless MANPATH is set; bash-completion finds its script from XDG_DATA_DIRS.
prepend-path PATH $root/bin
if {![info exists env(XDG_DATA_DIRS)]} {append-path XDG_DATA_DIRS /usr/local/share:/usr/share}
prepend-path XDG_DATA_DIRS $root/share
if {[info exists env(MANPATH)]} {prepend-path MANPATH $root/share/man}
