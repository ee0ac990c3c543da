package hdfs

import (
	"encoding/xml"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// A site is the settings in Hadoop's configuration files.
type site map[string]string

func readSite() (site, error) {
	folder, settings := os.Getenv("HADOOP_CONF_DIR"), site{}
	if home := os.Getenv("HADOOP_HOME"); folder == "" && home != "" {
		folder = filepath.Join(home, "etc", "hadoop")
	}
	if folder == "" {
		return settings, nil
	}
	for _, name := range []string{"core-site.xml", "hdfs-site.xml"} {
		var file struct {
			Properties []struct {
				Name  string `xml:"name"`
				Value string `xml:"value"`
			} `xml:"property"`
		}
		path := filepath.Join(folder, name)
		text, err := os.ReadFile(path)
		if err == nil {
			err = xml.Unmarshal(text, &file)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fault.Failed("", "cannot read Hadoop's settings in %s: %w", path, err).WithHint("check HADOOP_CONF_DIR")
		}
		for _, property := range file.Properties {
			settings[strings.TrimSpace(property.Name)] = strings.TrimSpace(property.Value)
		}
	}
	return settings, nil
}
