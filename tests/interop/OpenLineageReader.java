// Reads events, one a line, by the classes that OpenLineage generates from its JSON Schemas for its Java client.
// For each it prints one line: the error, or the event without the names that the schemas lack.

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.introspect.Annotated;
import com.fasterxml.jackson.databind.introspect.JacksonAnnotationIntrospector;
import io.openlineage.client.OpenLineage;
import io.openlineage.client.OpenLineageClientUtils;
import java.util.Map;

public class OpenLineageReader {
  public static void main(String[] arguments) throws Exception {
    var reader = OpenLineageClientUtils.newObjectMapper().enable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES);
    var writer = OpenLineageClientUtils.newObjectMapper().setAnnotationIntrospector(new JacksonAnnotationIntrospector() {
      @Override
      public Boolean hasAnyGetter(Annotated member) {
        return false;
      }
    });
    for (String line : new String(System.in.readAllBytes()).split("\n")) {
      Object found;
      try {
        found = reader.readValue(line, OpenLineage.RunEvent.class);
      } catch (java.io.IOException error) {
        found = Map.of("error", error.getMessage());
      }
      System.out.println(writer.writeValueAsString(found));
    }
  }
}
