package submit

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
)

// source returns the reader of a table.
func (t *translator) source(declared *sql.CreateTable, streaming bool) *table {
	format := strings.ToLower(declared.Format.Name)
	c, known := sourceConnectors[format]
	if !known {
		t.refuse(declared.Format.Pos(), "the source "+declared.Format.Name, "choose from "+choices(sourceConnectors))
		return nil
	}
	asSink := sinkConnectors[format]
	reader := t.table(declared, c, asSink.same+" "+asSink.tuning+queryOptions, streaming)
	reader.Name = quoteName(declared.Table.Name)
	switch {
	case !c.files:
		for _, column := range declared.Columns {
			reader.Columns = append(reader.Columns, cast(column.Name, column))
		}
	case declared.Columns != nil:
		var columns []string
		for _, column := range declared.Columns {
			columns = append(columns, quoteName(column.Name)+" "+column.Type.DDL())
		}
		reader.Schema = strings.Join(columns, ", ")
	case streaming:
		t.pipeline.Settings["spark.sql.streaming.schemaInference"] = "true"
		t.warn(declared.Pos(), "Spark infers these columns anew at each start, and takes in no new ones while it runs: declare them")
	}
	if dialect, _ := optionOf(declared, "dialect"); listed(c.tuning, "dialect") && !strings.EqualFold(t.env.reveal(dialect.Value), "spark") {
		t.warn(declared.Pos(), "Spark does not detect the header, separator or spellings of these files: "+
			"to test the pipeline that way, run it here with the option dialect 'spark'")
	}
	return reader
}

// sink returns the writer of a table.
func (t *translator) sink(declared *sql.CreateTable, streaming bool) *table {
	format := strings.ToLower(declared.Format.Name)
	c, known := sinkConnectors[format]
	if !known {
		t.refuse(declared.Format.Pos(), "the sink "+declared.Format.Name, "choose from "+choices(sinkConnectors))
		return nil
	}
	c.same += queryOptions
	asSource := sourceConnectors[format]
	writer := t.table(declared, c, asSource.same+" "+asSource.tuning, streaming)
	writer.Name = declared.Table.Name
	mode := take(writer, "outputMode")
	partitionBy := take(writer, "partitionBy")
	writer.PartitionBy = partitionBy
	if declared.PartitionedBy != nil {
		var names []string
		for _, column := range declared.PartitionedBy {
			names = append(names, column.Name)
		}
		writer.PartitionBy = strings.Join(names, ",")
	}
	if !streaming {
		return writer
	}
	writer.Mode = mode
	if mode == nil {
		writer.Mode = "append"
	}
	if path, given := optionOf(declared, "path"); given && c.files {
		t.places = append(t.places, place{path.Pos(), t.env.reveal(path.Value), outputFolder})
	}
	t.checkpoint(declared, writer, c.durable)
	return writer
}

// checkpoint gives a stream a folder that stays the same when others are added to the script.
func (t *translator) checkpoint(declared *sql.CreateTable, writer *table, needed bool) {
	const name = "checkpointLocation"
	location, given := optionOf(declared, name)
	switch {
	case t.Checkpoint != "":
		folder := strings.ReplaceAll(url.QueryEscape(strings.ToLower(declared.Table.Name)), ".", "%2E")
		take(writer, name)
		writer.Options[name] = t.address(sql.Option{Name: "--checkpoint", Value: strings.TrimRight(t.Checkpoint, "/") + "/" + folder})
		t.places = append(t.places, place{address: t.Checkpoint, use: checkpointFolder})
	case given:
		t.places = append(t.places, place{location.Pos(), t.env.reveal(location.Value), checkpointFolder})
	case needed:
		t.fail(declared.Pos(), "give it a folder that all of Spark's machines reach: --checkpoint DIR",
			"a stream into %q needs a checkpoint, or a restart would write its rows again", declared.Table.Name)
	}
}

// table translates what readers and writers share. It skips the options that belong to the table's other role.
func (t *translator) table(declared *sql.CreateTable, c connector, otherRole string, streaming bool) *table {
	at := declared.Format.Pos()
	format := strings.ToLower(declared.Format.Name)
	translated := &table{Stream: streaming, Format: cmp.Or(c.format, format), Options: map[string]text{}}
	for name, value := range c.defaults {
		if _, given := optionOf(declared, name); !given && listed(c.same, name) {
			translated.Options[name] = value
		}
	}
	for _, option := range declared.Options {
		switch remedy := remedies[strings.ToLower(option.Name)]; {
		case remedy != "":
			t.refuse(option.Pos(), "the option "+option.Name, remedy)
		case strings.EqualFold(option.Name, "dialect"):
		case listed(c.tuning, option.Name):
			t.warn(option.Pos(), "the option %s is left out, since only arrowstream has a use for it", option.Name)
		case listed(c.same, option.Name):
			t.option(option, translated)
		case !listed(otherRole, option.Name):
			t.refuseOption(option, format, strings.Fields(c.same))
		}
	}
	if c.module != "" && !slices.Contains(t.modules, c.module) {
		t.modules = append(t.modules, c.module)
	}
	if c.needs != "" {
		t.warn(fault.Position{}, "for %s, Spark needs the package %s", format, c.needs)
	}
	switch {
	case !streaming:
	case c.noStream != "":
		t.refuse(at, "a stream with "+format, c.noStream)
	case t.pipeline.Trigger[continuous] != nil && !c.continuous:
		t.refuse(at, "the continuous trigger with "+format, "choose another trigger")
	case c.weaker != "":
		t.warn(at, "%s", c.weaker)
	}
	return translated
}

func (t *translator) refuseOption(option sql.Option, format string, known []string) {
	if fault.IsLikeOption(option.Name, known) {
		note(&t.refusals, fault.UnknownOption(option.Pos(), option.Name, known))
	} else {
		what := fmt.Sprintf("the option %q of a %s table", fault.OptionName(option.Name), format)
		t.refuse(option.Pos(), what, "remove it, if the pipeline can do without")
	}
}

// option passes on an option that Spark has, in the form that Spark needs.
func (t *translator) option(option sql.Option, into *table) {
	name := strings.ToLower(option.Name)
	into.Options[option.Name] = t.env.text(option.Value)
	switch {
	case listed(addressOptions, name):
		into.Options[option.Name] = t.address(option)
	case name == "url":
		revealed := t.env.reveal(option.Value)
		if address, err := url.Parse(strings.TrimPrefix(revealed, "jdbc:")); err != nil || address.Scheme != "postgresql" || address.User != nil {
			t.refuse(option.Pos(), "this url", "write it as postgresql://host:5432/database, and give user and password as options")
		} else if !strings.HasPrefix(revealed, "jdbc:") {
			into.Options[option.Name] = t.env.text("jdbc:" + option.Value)
		}
	case listed("kafka.ssl.truststore.* kafka.ssl.keystore.*", name):
		// Key stores and trust stores are PEM here, whereas Java defaults to JKS.
		if kind := strings.Join(strings.Split(name, ".")[:3], ".") + ".type"; into.Options[kind] == nil {
			into.Options[kind] = "PEM"
		}
	}
}

func (t *translator) address(option sql.Option) text {
	switch scheme, _, remote := strings.Cut(strings.ToLower(t.env.reveal(option.Value)), "://"); {
	case remote && scheme == "az":
		t.refuse(option.Pos(), "az:// addresses", "write it as abfss://container@account.dfs.core.windows.net/path")
	case storePackages[scheme] != "" && remote:
		t.warn(fault.Position{}, "for %s:// addresses, Spark needs the package %s, and credentials of its own", scheme, storePackages[scheme])
	case (!remote || scheme == "file") && !t.OneMachine:
		t.warn(fault.Position{}, "some folders are on this machine, so all of Spark's must see them under the same paths")
	}
	return wrap("address", t.env.text(option.Value))
}

func optionOf(declared *sql.CreateTable, name string) (_ sql.Option, given bool) {
	for _, option := range declared.Options {
		if strings.EqualFold(option.Name, name) {
			return option, true
		}
	}
	return sql.Option{}, false
}

// take removes an option, and returns its value or nil.
func take(from *table, name string) text {
	for spelt, value := range from.Options {
		if strings.EqualFold(spelt, name) {
			delete(from.Options, spelt)
			return value
		}
	}
	return nil
}

func cast(from string, to types.Field) string {
	return fmt.Sprintf("CAST(%s AS %s) AS %s", quoteName(from), to.Type.DDL(), quoteName(to.Name))
}

func choices(connectors map[string]connector) string {
	return strings.Join(slices.Sorted(maps.Keys(connectors)), ", ")
}
