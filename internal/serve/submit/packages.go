package submit

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// sparkCore matches the jar that tells an installation's versions of Scala and of Spark.
var sparkCore = regexp.MustCompile(`^spark-core_(\d+\.\d+)-(\d.*)\.jar$`)

const packagesSetting = "spark.jars.packages"

// WithModules returns the arguments for spark-submit, extended to request the given Spark modules in the version
// of the Spark that is installed in home. It leaves out modules that Spark already has, or that its configuration
// or the arguments provide. missing lists the modules that it could not request because home has no Spark.
func WithModules(arguments, modules []string, home string) (_, missing []string) {
	jars, _ := filepath.Glob(filepath.Join(home, "jars", "*.jar")) // An unreadable folder has no jars.
	settings, given := configured(arguments, home)
	given = append(given, jars...)
	var version []string
	for _, jar := range jars {
		if match := sparkCore.FindStringSubmatch(filepath.Base(jar)); match != nil {
			version = match
		}
	}
	var packages []string
	for _, module := range modules {
		switch {
		case slices.ContainsFunc(given, func(text string) bool { return strings.Contains(text, module) }):
		case version == nil:
			missing = append(missing, module)
		default:
			packages = append(packages, "org.apache.spark:"+module+"_"+version[1]+":"+version[2])
		}
	}
	if packages == nil {
		return arguments, missing
	}
	// The last --packages replaces every other list, so it must repeat the list that would otherwise apply.
	if settings[packagesSetting] != "" {
		packages = slices.Insert(packages, 0, settings[packagesSetting])
	}
	return slices.Concat(arguments, []string{"--packages", strings.Join(packages, ",")}), missing
}

// configured returns the settings that spark-submit would take from its file and its arguments,
// and every text among them that could name a jar or a package, with wildcards expanded.
func configured(arguments []string, home string) (settings map[string]string, given []string) {
	folder := os.Getenv("SPARK_CONF_DIR")
	if folder == "" {
		folder = filepath.Join(home, "conf")
	}
	files := valuesOf(arguments, "--properties-file")
	if files == nil || slices.Contains(arguments, "--load-spark-defaults") {
		files = slices.Insert(files, 0, filepath.Join(folder, "spark-defaults.conf"))
	}
	settings = map[string]string{}
	for _, file := range files {
		text, _ := os.ReadFile(file) // Spark itself reports a file that it needs and cannot read.
		for _, match := range property.FindAllStringSubmatch(continuation.ReplaceAllString(string(text), ""), -1) {
			settings[match[1]] = strings.TrimSpace(match[2])
		}
	}
	for _, setting := range valuesOf(arguments, "--conf", "-c") {
		name, value, _ := strings.Cut(setting, "=")
		settings[name] = value
	}
	for _, packages := range valuesOf(arguments, "--packages") {
		settings[packagesSetting] = packages
	}
	given = valuesOf(arguments, "--jars", "--driver-class-path")
	for _, name := range []string{packagesSetting, "spark.jars", "spark.driver.extraClassPath"} {
		given = append(given, settings[name])
	}
	for _, pattern := range strings.FieldsFunc(strings.Join(given, ","), func(r rune) bool { return r == ',' || r == ':' }) {
		matches, _ := filepath.Glob(pattern) // An invalid pattern matches nothing.
		given = append(given, matches...)
	}
	return settings, given
}

// These match a line of a Java properties file, and a line continuation.
var (
	property     = regexp.MustCompile(`(?m)^[ \t]*(spark[\w.]+)[ \t=:]+(.*)$`)
	continuation = regexp.MustCompile(`\\\r?\n[ \t]*`)
)

// valuesOf returns the values of some flags, which follow them as the next argument or after an equals sign.
func valuesOf(arguments []string, flags ...string) (values []string) {
	for i, argument := range arguments {
		flag, value, isJoined := strings.Cut(argument, "=")
		switch {
		case !slices.Contains(flags, flag):
		case isJoined:
			values = append(values, value)
		case i+1 < len(arguments):
			values = append(values, arguments[i+1])
		}
	}
	return values
}
