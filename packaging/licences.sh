# shellcheck shell=bash
# Collects the licences of the libraries that a package carries.

# Compiled in, so that no file leads to their licences.
readonly header_packages=(libasio-dev libcli11-dev libeigen3-dev libhwy-dev libprotozero-dev nlohmann-json3-dev)

# Prints the Debian package that owns a file, which it may know by its path from before /lib moved into /usr.
package_of() {
  { dpkg-query --search "$1" || dpkg-query --search "${1#/usr}"; } 2>/dev/null | sed -n '1s/: .*//p'
}

# carry_licences FOLDER FILE...
carry_licences() {
  local folder=$1 file package packages=("${header_packages[@]}") strays=()
  mkdir -p "$folder"
  for file in "${@:2}"; do
    if [[ $file == *mca_*.so ]]; then continue; fi # of the same packages as the libraries that load them
    if package=$(package_of "$file"); then packages+=("$package"); else strays+=("$file"); fi
  done

  {
    echo "The libraries that Whorl carries. \`apt-get source SOURCE=VERSION\` fetches one's source."
    printf '%s\n' "${packages[@]}" | sort -u | while read -r package; do
      if cp "/usr/share/doc/${package%:*}/copyright" "$folder/${package%:*}" 2>/dev/null; then
        dpkg-query --show --showformat '${Package}: ${source:Package}=${source:Version}\n' "$package"
      fi
    done
  } >"$folder/SOURCES"
  # Debian's files refer to these for the full text.
  if [[ -d /usr/share/common-licenses ]]; then cp -r /usr/share/common-licenses "$folder"; fi

  if ((${#strays[@]} > 0)); then
    echo "These are from no Debian package. Add their licences to $folder before passing it on:" >&2
    printf '  %s\n' "${strays[@]}" >&2
  fi
}
