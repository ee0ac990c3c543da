package sparkconf

import "testing"

func TestALegacySettingIsAcceptedAtSparksDefault(t *testing.T) {
	for _, c := range []struct{ key, inSpark, other string }{
		{"spark.sql.legacy.followThreeValuedLogicInArrayExists", "true", "false"},
		{"spark.sql.legacy.literal.pickMinimumPrecision", "TRUE", "false"},
		{"spark.sql.legacy.sizeOfNull", "true", "false"},
		{"spark.sql.legacy.allowNegativeScaleOfDecimal", "false", "true"},
		{"spark.sql.legacy.parquet.datetimeRebaseModeInRead", "CORRECTED", "LEGACY"},
	} {
		if isListed, err := Check(c.key, c.inSpark); !isListed || err != nil {
			t.Errorf("%s = %s gives %v, %v", c.key, c.inSpark, isListed, err)
		}
		if _, err := Check(c.key, c.other); err == nil {
			t.Errorf("%s = %s is accepted", c.key, c.other)
		}
	}
}
